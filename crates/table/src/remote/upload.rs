//! Writes a file to a bucket: a small one in one request, a large one part by part as it grows.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use iceberg::io::{FileMetadata, FileWrite};
use object_store::{MultipartUpload, ObjectStore, ObjectStoreExt, PutPayload};
use tokio::task::JoinSet;

use super::Stores;
use super::http::store_error;
use crate::Error;

/// The least that S3 takes, since each open file holds one in memory. Some look-alikes want all parts equal.
const PART_BYTES: usize = 5 << 20;
/// Enough for a whole row group, so that a worker need not wait for a distant store.
const MOST_PARTS_ON_THEIR_WAY: usize = 8;

pub(super) struct Upload {
    stores: Stores,
    location: String,
    /// Less than a part.
    gathered: Vec<u8>,
    size: u64,
    parts: Option<Box<dyn MultipartUpload>>,
    on_their_way: JoinSet<object_store::Result<()>>,
}

impl Upload {
    pub fn new(stores: Stores, location: &str) -> Self {
        Self {
            stores,
            location: location.to_owned(),
            gathered: Vec::new(),
            size: 0,
            parts: None,
            on_their_way: JoinSet::new(),
        }
    }

    async fn send_part(&mut self) -> Result<(), Error> {
        let parts = match &mut self.parts {
            Some(parts) => parts,
            unopened => {
                let open = |store: Arc<dyn ObjectStore>, path| async move { store.put_multipart(&path).await };
                unopened.insert(self.stores.call("write", &self.location, open).await?)
            }
        };
        self.on_their_way.spawn(parts.put_part(std::mem::take(&mut self.gathered).into()));
        self.await_all_but(MOST_PARTS_ON_THEIR_WAY - 1).await
    }

    async fn await_all_but(&mut self, parts: usize) -> Result<(), Error> {
        while self.on_their_way.len() > parts
            && let Some(sent) = self.on_their_way.join_next().await
        {
            let sent = sent.map_err(|error| Error::Failed(error.to_string()))?;
            sent.map_err(|error| interrupted(&self.location, &error))?;
        }
        Ok(())
    }
}

/// The store let this upload begin, so it or its credentials have expired since. Writing the file anew cures both.
fn interrupted(location: &str, error: &object_store::Error) -> Error {
    match store_error(&format!("cannot write {location}"), error) {
        Error::Failed(why) => Error::Unavailable(why),
        other => other,
    }
}

#[async_trait]
impl FileWrite for Upload {
    async fn write(&mut self, mut bytes: Bytes) -> iceberg::Result<()> {
        if bytes.is_empty() {
            return Ok(self.await_all_but(0).await?);
        }
        self.size += bytes.len() as u64;
        while !bytes.is_empty() {
            if self.parts.is_some() {
                self.gathered.reserve_exact(PART_BYTES - self.gathered.len());
            }
            self.gathered.extend_from_slice(&bytes.split_to(bytes.len().min(PART_BYTES - self.gathered.len())));
            if self.gathered.len() == PART_BYTES {
                self.send_part().await?;
            }
        }
        Ok(())
    }

    async fn close(&mut self) -> iceberg::Result<FileMetadata> {
        if self.parts.is_some() && !self.gathered.is_empty() {
            self.send_part().await?;
        }
        self.await_all_but(0).await?;
        if let Some(parts) = &mut self.parts {
            parts.complete().await.map_err(|error| interrupted(&self.location, &error))?;
            self.parts = None;
        } else {
            let whole = &PutPayload::from(std::mem::take(&mut self.gathered));
            let put = |store: Arc<dyn ObjectStore>, path| async move { store.put(&path, whole.clone()).await };
            self.stores.call("write", &self.location, put).await?;
        }
        Ok(FileMetadata { size: self.size })
    }
}

/// A store keeps the parts of an unfinished upload, unseen and paid for.
impl Drop for Upload {
    fn drop(&mut self) {
        if let (Some(parts), Ok(runtime)) = (self.parts.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(abort(parts, std::mem::take(&mut self.on_their_way)));
        }
    }
}

/// At once, since the process may be about to end; and again after any parts that the store may have taken since.
async fn abort(mut parts: Box<dyn MultipartUpload>, mut on_their_way: JoinSet<object_store::Result<()>>) {
    let _ = parts.abort().await;
    if !on_their_way.is_empty() {
        while on_their_way.join_next().await.is_some() {}
        let _ = parts.abort().await;
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use object_store::{PutResult, UploadPart};
    use tokio::sync::mpsc;

    use super::*;
    use crate::remote::settings::Settings;

    /// Tells what reaches the store.
    #[derive(Debug)]
    struct Store(mpsc::UnboundedSender<&'static str>);

    #[async_trait]
    impl MultipartUpload for Store {
        fn put_part(&mut self, _: PutPayload) -> UploadPart {
            let events = self.0.clone();
            Box::pin(async move {
                tokio::time::sleep(Duration::from_millis(20)).await;
                events.send("part").unwrap();
                Ok(())
            })
        }

        async fn complete(&mut self) -> object_store::Result<PutResult> {
            panic!("the upload is given up")
        }

        async fn abort(&mut self) -> object_store::Result<()> {
            self.0.send("abort").unwrap();
            Ok(())
        }
    }

    #[tokio::test]
    async fn no_part_arrives_after_the_last_abort() {
        let (sender, mut receiver) = mpsc::unbounded_channel();
        let mut upload = Upload::new(Stores::new(Arc::new(Settings::default()), Duration::ZERO), "s3://lake/file");
        upload.parts = Some(Box::new(Store(sender)));
        upload.send_part().await.unwrap();
        drop(upload);
        let mut events = Vec::new();
        while let Some(event) = receiver.recv().await {
            events.push(event);
        }
        assert_eq!(events, ["abort", "part", "abort"]);
    }
}
