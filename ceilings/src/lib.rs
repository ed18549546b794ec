//! Identifies the processor, and measures and caches its roofs.
