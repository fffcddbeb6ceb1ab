//! An image, in either of the engine's image stores.
//!
//! In the classic store, an ID identifies an image's content, and only an image that was pushed or
//! pulled has a digest. In the containerd store, an ID identifies a list of manifests, which is new
//! after each build, and every image has a digest.

use serde::de::IgnoredAny;

use super::{Container, ContainerConfig, Labels, tagged_names};

engine_json! {
    /// One row of `GET /images/json`.
    pub struct ImageSummary {
        pub id: String,
        pub parent_id: String,
        pub repo_tags: Vec<String>,
        pub repo_digests: Vec<String>,
        pub created: i64,
        pub size: i64,
        pub labels: Labels,
    }

    /// The response to `GET /images/{name}/json`.
    pub struct Image {
        pub id: String,
        pub repo_tags: Vec<String>,
        pub repo_digests: Vec<String>,
        pub created: String,
        pub size: i64,
        pub os: String,
        pub architecture: String,
        pub config: ContainerConfig,
        pub metadata: ImageMetadata,
        /// Only the containerd store has these: one for each platform, and attestations.
        pub manifests: Vec<ImageManifest>,
        pub identity: ImageIdentity,
    }

    pub struct ImageManifest {
        #[serde(rename = "ID")]
        pub id: String,
        pub kind: String,
        pub available: bool,
        pub size: ManifestSize,
    }

    pub struct ManifestSize {
        pub total: i64,
    }

    /// Where an image came from. Engines report this since API 1.53.
    pub struct ImageIdentity {
        pub pull: Vec<IgnoredAny>,
        pub build: Vec<IgnoredAny>,
    }

    pub struct ImageMetadata {
        pub last_tag_time: String,
    }

    /// One row of `docker history`.
    pub struct HistoryEntry {
        pub created: i64,
        pub created_by: String,
        pub comment: String,
        pub size: i64,
    }
}

impl Image {
    /// Returns the IDs that stay the same when a rebuild changes nothing: those of the runnable
    /// manifests, or else the image's own.
    fn content_ids(&self) -> Vec<&str> {
        let manifest_ids: Vec<&str> = self
            .manifests
            .iter()
            .filter(|manifest| manifest.kind == "image" && manifest.available)
            .map(|manifest| manifest.id.as_str())
            .collect();
        if manifest_ids.is_empty() {
            return vec![&self.id];
        }
        manifest_ids
    }

    /// Whether both images have the same content, even if their IDs differ.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.content_ids() == other.content_ids()
    }

    /// Whether the container was created from this image, or from one with the same content.
    pub fn is_run_by(&self, container: &Container) -> bool {
        if container.image == self.id {
            return true;
        }
        let Some(digest) = container.image_manifest_descriptor.get("digest") else {
            return false;
        };
        self.content_ids().iter().any(|id| digest == id)
    }

    /// Returns the size that the image list shows. When an image is inspected, some engines leave
    /// the unpacked layers out of `size`.
    pub fn size_on_disk(&self) -> i64 {
        let manifest_sizes = self.manifests.iter().map(|manifest| manifest.size.total);
        manifest_sizes.fold(0, i64::saturating_add).max(self.size)
    }

    /// Returns a warning if the image could not, or perhaps could not, be pulled again.
    pub fn registry_warning(&self) -> Option<&'static str> {
        let lacks_manifests = self.manifests.iter().any(|manifest| !manifest.available);
        if lacks_manifests || !self.identity.pull.is_empty() {
            return None;
        }

        let has_digest = tagged_names(&self.repo_digests).next().is_some();
        // An ID of the classic store is never a digest, so this tells the stores apart in every API version.
        let mut digests = self.repo_digests.iter();
        let is_containerd_store = digests.any(|digest| digest.ends_with(&self.id));
        if has_digest && !is_containerd_store {
            None
        } else if has_digest && self.identity.build.is_empty() {
            Some("perhaps in no registry")
        } else {
            Some("in no registry")
        }
    }
}
