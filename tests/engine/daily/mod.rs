//! Running, building, exec and compose, inside and outside the sandbox.
