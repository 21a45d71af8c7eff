"""Cheap hints about an object: gaze, points and boxes, and the crops made from them."""
