//! The time, which a test can move forward.

use std::time::{Duration, SystemTime, UNIX_EPOCH};
use tokio::sync::watch;
use tokio::time::Instant;

/// Milliseconds since the Unix epoch by the system's clock, which is the one that stamps files.
pub fn system_millis() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}

/// The system's clock, ahead by as much as it has been advanced. Its clones show the same time.
#[derive(Clone, Default)]
pub struct Clock {
    ahead: watch::Sender<Duration>,
}

impl Clock {
    /// In milliseconds since the Unix epoch.
    pub fn now(&self) -> i64 {
        system_millis() + self.ahead.borrow().as_millis() as i64
    }

    /// For measuring how long something has lasted, since [`Self::now`] can be set back.
    pub fn instant(&self) -> Instant {
        Instant::now() + *self.ahead.borrow()
    }

    /// Lets `duration` pass at once, for those who sleep too.
    pub fn advance(&self, duration: Duration) {
        self.ahead.send_modify(|ahead| *ahead += duration);
    }

    /// The time counts from this call, and not from the first poll.
    pub fn sleep(&self, duration: Duration) -> impl Future<Output = ()> + use<> {
        let clock = self.clone();
        let until = self.instant() + duration;
        async move {
            let mut advances = clock.ahead.subscribe();
            loop {
                tokio::select! {
                    () = tokio::time::sleep(until.saturating_duration_since(clock.instant())) => return,
                    _ = advances.changed() => {}
                }
            }
        }
    }
}
