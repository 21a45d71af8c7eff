"""`gaze record`: a page on loopback that records gaze and clicks on objects."""
