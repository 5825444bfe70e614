//! Work in the background, which ends when the server stops.

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

#[derive(Clone, Default)]
pub struct Tasks {
    tracker: TaskTracker,
    pub shutdown: CancellationToken,
}

impl Tasks {
    /// The handle gives `None` if the server stopped first.
    pub fn spawn<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> JoinHandle<Option<T>> {
        self.tracker.spawn(self.shutdown.clone().run_until_cancelled_owned(work))
    }

    pub async fn stop(&self) {
        self.shutdown.cancel();
        self.tracker.close();
        self.tracker.wait().await;
    }
}
