//! Starts a program with the tool library loaded.
