//! What an image is, whichever store holds it. In the containerd store an ID stands for a list of
//! manifests, which is new after each build, and every image has a digest, pushed or not.

use super::{Container, Image};

impl Image {
    /// What stays the same when a build changes nothing.
    fn contents(&self) -> Vec<&str> {
        let runnable = self
            .manifests
            .iter()
            .filter(|it| it.kind == "image" && it.available);
        match Vec::from_iter(runnable.map(|it| it.id.as_str())) {
            none if none.is_empty() => vec![&self.id],
            ids => ids,
        }
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.contents() == other.contents()
    }

    pub fn is_run_by(&self, container: &Container) -> bool {
        let manifest = container.image_manifest_descriptor.get("digest");
        container.image == self.id
            || manifest.is_some_and(|it| self.contents().iter().any(|own| it == own))
    }

    /// As the list of images gives it. Some engines leave the unpacked layers out of an inspection.
    pub fn size_on_disk(&self) -> i64 {
        let totals = self.manifests.iter().map(|it| it.size.total);
        totals.fold(0, i64::saturating_add).max(self.size)
    }

    /// A warning for an image that could not be pulled again.
    pub fn registry_warning(&self) -> Option<&'static str> {
        let is_partly_here = self.manifests.iter().any(|it| !it.available);
        let has_digest = tagged_names(&self.repo_digests).next().is_some();
        // The classic store's ID is never a digest, so this tells the stores apart in every API version.
        let is_own_digest = self.repo_digests.iter().any(|it| it.ends_with(&self.id));
        match has_digest {
            _ if is_partly_here || !self.identity.pull.is_empty() => None,
            true if !is_own_digest => None,
            true if self.identity.build.is_empty() => Some("perhaps in no registry"),
            _ => Some("in no registry"),
        }
    }
}

/// An image's tags, without the `<none>:<none>` that older engines list.
pub fn tagged_names(names: &[String]) -> impl Iterator<Item = &str> {
    names
        .iter()
        .map(String::as_str)
        .filter(|name| !name.starts_with("<none>"))
}

/// A name with the registry and the folder that its short form leaves out.
pub fn qualified_name(name: &str) -> String {
    match name.split_once('/') {
        Some(("docker.io", rest)) if !rest.contains('/') => qualified_name(rest),
        Some((host, _)) if host.contains(['.', ':']) || host == "localhost" => name.into(),
        Some(_) => format!("docker.io/{name}"),
        None => format!("docker.io/library/{name}"),
    }
}
