"""Tables: files to typed frames, and frames to the arrays that rules are run and learned on."""
