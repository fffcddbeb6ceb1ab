//! The state of a checkpoint in progress. Its work blocks, and so runs on other threads.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::base::{Error, Result, run_blocking};
use crate::services::backup::listing_thread::on_listing_thread;
use crate::trash::chunks::{ChunkId, ChunkStore};
use crate::trash::directory::{Destination, IncrementalCopy, Listing, Scan, stat_shows_changes};
use crate::trash::{CopyProgress, StoredTree};

/// The open store, which stays locked until the last clone is dropped.
#[derive(Clone)]
pub(super) struct SharedStore {
    store: Arc<Mutex<ChunkStore>>,
    /// The most that it may hold.
    pub limit: u64,
    last_error: Arc<Mutex<Option<ErrorKind>>>,
}

impl SharedStore {
    pub fn new(store: Arc<Mutex<ChunkStore>>, limit: u64) -> Self {
        Self {
            store,
            limit,
            last_error: Arc::default(),
        }
    }

    pub fn size(&self) -> u64 {
        self.store.lock().size()
    }

    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut ChunkStore) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = self.store.clone();
        self.check(on_listing_thread(move || work(&mut store.lock())).await?)
    }

    fn check<T>(&self, result: io::Result<T>) -> Result<T> {
        *self.last_error.lock() = result.as_ref().err().map(io::Error::kind);
        result.map_err(Error::failed)
    }

    /// Whether the last work failed because the store or its disk is full.
    pub fn is_full(&self) -> bool {
        *self.last_error.lock() == Some(ErrorKind::StorageFull)
    }

    /// Whether the last work failed for lack of space, or on a damaged chunk.
    pub fn may_work_if_reopened(&self) -> bool {
        self.is_full() || *self.last_error.lock() == Some(ErrorKind::InvalidData)
    }

    /// Returns the tree if all of its chunks are sure to be in the store.
    pub fn if_complete(&self, tree: Option<StoredTree>) -> Option<StoredTree> {
        tree.filter(|tree| tree.generation == self.store.lock().generation())
    }

    /// Returns the record of a tree that is in the store.
    pub fn tree(&self, root: ChunkId, fingerprint: Option<String>) -> StoredTree {
        StoredTree {
            root,
            generation: self.store.lock().generation().into(),
            fingerprint,
            image: None,
            redis_keys: 0,
            was_changed: false,
        }
    }

    /// Returns a new record for the files of `previous`, if `scan` shows that none has changed.
    pub fn reuse(&self, previous: Option<&StoredTree>, scan: &Scan) -> Option<StoredTree> {
        let previous =
            previous.filter(|tree| tree.fingerprint.as_ref() == Some(&scan.fingerprint))?;
        Some(self.tree(previous.root, previous.fingerprint.clone()))
    }
}

/// Work on a copy, which may store chunks.
pub(super) trait Update<T>:
    FnOnce(&mut IncrementalCopy, &mut Destination<'_>) -> io::Result<T> + Send + 'static
{
}

impl<T, Work> Update<T> for Work where
    Work: FnOnce(&mut IncrementalCopy, &mut Destination<'_>) -> io::Result<T> + Send + 'static
{
}

/// The copy of one volume or directory.
pub(super) struct RunningCopy {
    store: SharedStore,
    progress: Arc<CopyProgress>,
    copy: Arc<Mutex<IncrementalCopy>>,
    /// That of the scan which the copy shows exactly, if there is one.
    pub fingerprint: Option<String>,
}

impl RunningCopy {
    /// Starts from the `previous` checkpoint, if there is one.
    pub async fn start(
        store: &SharedStore,
        progress: &Arc<CopyProgress>,
        previous: Option<&StoredTree>,
    ) -> Result<Self> {
        let listing = match previous.map(|tree| tree.root) {
            Some(root) => store.run(move |store| Listing::load(store, root)).await?,
            None => Listing::default(),
        };
        Ok(Self {
            store: store.clone(),
            progress: progress.clone(),
            copy: Arc::new(Mutex::new(IncrementalCopy::new(listing))),
            fingerprint: None,
        })
    }

    pub async fn run<T: Send + 'static>(&self, work: impl Update<T>) -> Result<T> {
        self.store.check(on_listing_thread(self.bind(work)).await?)
    }

    /// Like [`Self::run`], for work that reads from the engine.
    pub async fn run_streaming(&self, work: impl Update<()>) -> Result<()> {
        self.store.check(run_blocking(self.bind(work)).await?)
    }

    fn bind<T, Work: Update<T>>(
        &self,
        work: Work,
    ) -> impl FnOnce() -> io::Result<T> + use<T, Work> {
        let copy = self.copy.clone();
        let store = self.store.store.clone();
        let progress = self.progress.clone();
        move || {
            let mut destination = Destination {
                store: &mut store.lock(),
                progress: &progress,
            };
            work(&mut copy.lock(), &mut destination)
        }
    }

    /// Calls `access` with the listing. This must be quick, since it blocks.
    pub fn with_listing<T>(&self, access: impl FnOnce(&mut Listing) -> T) -> T {
        access(&mut self.copy.lock().listing)
    }

    /// Returns the paths that have changed in the copy since the last call.
    pub fn take_changes(&self) -> Vec<PathBuf> {
        self.copy.lock().take_changes()
    }

    /// Stores the listing.
    pub async fn finish(self) -> Result<StoredTree> {
        let store_listing = |copy: &mut IncrementalCopy, destination: &mut Destination<'_>| {
            let mut entries = copy.listing.entries();
            let stats_suffice = entries.all(|(path, stat)| stat_shows_changes(path, stat));
            drop(entries);
            Ok((copy.listing.store(destination.store)?, stats_suffice))
        };
        let (root, stats_suffice) = self.run(store_listing).await?;
        Ok(self
            .store
            .tree(root, self.fingerprint.filter(|_| stats_suffice)))
    }
}
