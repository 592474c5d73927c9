"""What every command needs from the process: its environment, signals, files and terminal."""
