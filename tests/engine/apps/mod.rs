//! Dockerize and `dtool ask`.
