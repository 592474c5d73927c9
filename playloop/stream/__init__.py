"""The live stream: a page, an RTMP broadcast and a recording, all of one composition."""
