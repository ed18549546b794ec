//! Speed, memory and accuracy figures, measured side by side.
