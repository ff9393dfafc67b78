//! A plugin's CRD: what the host adds to it, how it may change, and what its schema allows.
