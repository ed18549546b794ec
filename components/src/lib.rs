//! The measurements that KROOF_COMPONENTS chooses from.
