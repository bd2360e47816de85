"""What really happened in an emulation, and how much of it was the emulator's own doing."""
