"""Run and check other people's images, through Docker, Podman or Apptainer. Start at `image.py`."""
