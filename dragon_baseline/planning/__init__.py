"""Settings, data statistics, hardware, the plan and the clock."""
