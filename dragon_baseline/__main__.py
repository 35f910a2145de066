from dragon_baseline.cli import main

main()
