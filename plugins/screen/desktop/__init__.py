"""Windows, capture and input on X11, Windows and macOS."""
