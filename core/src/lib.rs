//! The profile format, settings, the recorder and the component interface.
