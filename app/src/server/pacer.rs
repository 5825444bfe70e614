//! Joins streamed text into events: the first goes at once, later ones some tens of milliseconds apart.

use std::sync::LazyLock;
use std::time::Duration;
use tokio::time::{Instant, sleep_until};

const INTERVAL: Duration = Duration::from_millis(50);
/// Text that comes faster than anyone reads looks no smoother for being drawn more often.
const FAST_INTERVAL: Duration = Duration::from_millis(120);
const FAST_BYTES_PER_SECOND: f64 = 1500.0;

#[derive(Default)]
pub struct Pacer {
    last: Option<Instant>,
    is_fast: bool,
}

impl Pacer {
    /// For text that often ends at once, and is then stored with what follows it.
    pub fn holding_the_first() -> Self {
        Self { last: Some(Instant::now()), is_fast: false }
    }

    /// Waits until the next event may go, which by now has so many bytes. Safe to cancel.
    pub async fn due(&mut self, bytes: usize) {
        if let Some(last) = self.last {
            let next = next_beat(last, if self.is_fast { FAST_INTERVAL } else { INTERVAL });
            if Instant::now() < next {
                sleep_until(next).await;
            }
            self.is_fast = bytes as f64 > FAST_BYTES_PER_SECOND * last.elapsed().as_secs_f64();
        }
        self.last = Some(Instant::now());
    }
}

/// All pacers keep one beat, so that the events of many turns share a commit.
fn next_beat(last: Instant, interval: Duration) -> Instant {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    let earliest = last + interval / 2;
    let past_beat = earliest.duration_since(*START).as_nanos() % interval.as_nanos();
    earliest + (interval - Duration::from_nanos(past_beat as u64))
}
