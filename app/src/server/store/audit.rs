//! The audit log. An entry is stored in the transaction of its act, or before an act that is outside the store. The log
//! begins with the second user, or when the owner says how long to keep it.

use super::conversations::Key;
use super::database::{Connection, Lock, Query, query, query_as, query_scalar};
use super::{Audience, Log, Result, Store, fold, from_word, to_word};
use crate::transcript::{Status, ToolCall};
use protocol::{AuditEntry, AuditFilter, AuditKind, Decision, Event, EventBody, ItemId, Millis, Topic, UserId};
use support::{clip, without_likely_secrets};

const MAX_DETAIL_BYTES: usize = 4000;
const DAY: Millis = 86_400_000;

/// `id, at, user_name, kind, project, conversation, detail, allowed_by`
type Row = (i64, Millis, String, String, Option<String>, Option<String>, String, String);

fn screened(text: &str) -> String {
    clip(&without_likely_secrets(text), MAX_DETAIL_BYTES)
}

/// Changes nothing while the log is off.
fn in_conversation(key: Key, at: Millis, kind: AuditKind, detail: &str, allowed_by: &str) -> Query<'static, ()> {
    let sql = "INSERT INTO audit (at, user_name, kind, project, conversation, detail, allowed_by)
        SELECT ?1, users.name, ?2, project, conversations.id, ?3, ?4
        FROM settings, conversations JOIN users ON users.id = user WHERE settings.name = 'audit' AND key = ?5";
    query(sql).bind(at).bind(kind.word()).bind(screened(detail)).bind(screened(allowed_by)).bind(key.0)
}

impl Store {
    /// Changes nothing while the log is off.
    pub(super) fn entry(&self, by: UserId, kind: AuditKind, detail: &str) -> Query<'static, ()> {
        let sql = "INSERT INTO audit (at, user_name, kind, detail, allowed_by)
            SELECT ?1, coalesce((SELECT name FROM users WHERE id = ?2), ''), ?3, ?4, ''
            FROM settings WHERE name = 'audit'";
        query(sql).bind(self.clock.now()).bind(by.0).bind(kind.word()).bind(screened(detail))
    }

    /// For an act that is outside the store, and has yet to be done. `None` stands for somebody unknown.
    pub async fn audit(&self, by: Option<UserId>, kind: AuditKind, detail: &str) -> Result<()> {
        self.entry(by.unwrap_or(UserId(0)), kind, detail).execute(&self.writer).await.map(drop)
    }

    /// For how many days entries are kept. `None` while the log is off.
    pub async fn audit_days(&self) -> Result<Option<u32>> {
        Ok(self.setting("audit").await?.and_then(|days| days.parse().ok()))
    }

    pub async fn keep_audit_for(&self, days: u32) -> Result<()> {
        let entry = self.entry(UserId::OWNER, AuditKind::Settings, &format!("Keep the audit log for {days} days"));
        self.writer.together(Lock::Settings, &[Self::new_setting("audit", days.to_string()), entry]).await?;
        self.announce(Topic::Accounts, Audience::Everyone);
        self.drop_old_audit_entries().await
    }

    pub async fn drop_old_audit_entries(&self) -> Result<()> {
        if let Some(days) = self.audit_days().await? {
            let oldest = self.clock.now() - Millis::from(days) * DAY;
            query("DELETE FROM audit WHERE at < ?").bind(oldest).execute(&self.writer).await?;
        }
        Ok(())
    }

    /// The newest first, of those from `from` up to `until`.
    pub async fn audit_entries(
        &self,
        filter: &AuditFilter,
        (from, until): (Millis, Millis),
        most: usize,
    ) -> Result<Vec<AuditEntry>> {
        let sql = "SELECT id, at, user_name, kind, project, conversation, detail, allowed_by FROM audit
            WHERE id < ?1 AND at >= ?2 AND at < ?3 AND (?4 = '' OR lower(user_name) = lower(?4))
                AND (?5 = '' OR kind = ?5) AND (?6 = '' OR project = ?6)
                AND (?7 = '' OR instr(lower(detail || ' ' || coalesce(conversation, '')), lower(?7)) > 0)
            ORDER BY id DESC LIMIT ?8";
        let text = |given: &Option<String>| given.as_deref().unwrap_or_default().trim().to_owned();
        let rows = query_as::<Row>(sql).bind(filter.before.unwrap_or(i64::MAX)).bind(from).bind(until);
        let rows = rows.bind(text(&filter.user)).bind(filter.kind.map_or("", AuditKind::word));
        let rows = rows.bind(text(&filter.project)).bind(text(&filter.q)).bind(most as i64);
        let mut entries = Vec::new();
        for (id, at, user, kind, project, conversation, detail, allowed_by) in rows.fetch_all(&self.readers).await? {
            let kind = from_word(kind)?;
            entries.push(AuditEntry { id, at, user, kind, project, conversation, detail, allowed_by });
        }
        Ok(entries)
    }

    pub(super) async fn setting(&self, name: &str) -> Result<Option<String>> {
        query_scalar("SELECT value FROM settings WHERE name = ?").bind(name).fetch_optional(&self.readers).await
    }

    pub(super) fn new_setting(name: &'static str, value: String) -> Query<'static, ()> {
        let sql = "INSERT INTO settings VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value";
        query(sql).bind(name).bind(value)
    }
}

impl Log {
    pub(super) fn entry(&self, kind: AuditKind, detail: &str) -> Query<'static, ()> {
        in_conversation(self.key, self.store.clock.now(), kind, detail, "")
    }

    /// For an act that is no event, and has yet to be done.
    pub async fn audit(&self, kind: AuditKind, detail: &str, allowed_by: &str) -> Result<()> {
        let entry = in_conversation(self.key, self.store.clock.now(), kind, detail, allowed_by);
        entry.execute(&self.store.writer).await.map(drop)
    }
}

/// `status` is from before the events.
pub(super) async fn note_events(
    connection: &mut Connection,
    conversation: Key,
    events: &[Event],
    status: &Status,
) -> Result<()> {
    for event in events {
        let mut allowed_by = "";
        let act = match &event.body {
            EventBody::ToolRunning { call_id, why, .. } if is_on(connection).await? => {
                allowed_by = why;
                let item = fold::item(connection, conversation, &ItemId::of_call(call_id)).await?;
                item.as_ref().and_then(|item| act_of(item.tool()?))
            }
            EventBody::Granted { rules } => Some((AuditKind::Rules, format!("Grant {}", rules.join(", ")))),
            EventBody::GrantRevoked { rule } => Some((AuditKind::Rules, format!("Revoke {rule}"))),
            EventBody::PermissionResolved { decision: Decision::AllowConversation, why, request_id, .. } => {
                allowed_by = why;
                let request = status.pending_permissions.iter().find(|own| own.request_id == *request_id);
                request.map(|own| (AuditKind::Rules, format!("Grant {}", own.similar.join(", "))))
            }
            EventBody::Configured { approval: now, .. } if *now != status.approval => {
                Some((AuditKind::Rules, format!("Set the approval level to {}", to_word(now)?)))
            }
            EventBody::TurnUndone { redo, .. } => {
                Some((AuditKind::Write, format!("{} a turn", if *redo { "Redo" } else { "Undo" })))
            }
            _ => None,
        };
        if let Some((kind, detail)) = act {
            in_conversation(conversation, event.at, kind, &detail, allowed_by).execute(&mut *connection).await?;
        }
    }
    Ok(())
}

async fn is_on(connection: &mut Connection) -> Result<bool> {
    query_scalar("SELECT EXISTS (SELECT 1 FROM settings WHERE name = 'audit')").fetch_one(connection).await
}

/// Reads are left out, and so are a file's text and an MCP tool's arguments.
fn act_of(call: &ToolCall) -> Option<(AuditKind, String)> {
    let argument = |name: &str| call.arguments[name].as_str().unwrap_or(&call.heading.target).to_owned();
    match call.name.as_str() {
        "Shell" => {
            let flags = ["network", "unsandboxed", "background"].into_iter();
            let flags = flags.filter(|flag| call.arguments[flag] == true).map(|flag| format!("[{flag}] "));
            Some((AuditKind::Command, flags.collect::<String>() + &without_documents(&argument("command"))))
        }
        "Write" | "Edit" => Some((AuditKind::Write, argument("path"))),
        "Fetch" => {
            let url: reqwest::Url = argument("url").trim().parse().ok()?;
            Some((AuditKind::Host, format!("{}:{}", url.host_str()?, url.port_or_known_default()?)))
        }
        name if name.starts_with("mcp__") => Some((AuditKind::Tool, name.to_owned())),
        _ => None,
    }
}

/// A here-document that is written to a file is that file's text.
fn without_documents(command: &str) -> String {
    let mut kept = Vec::new();
    let mut lines = command.lines();
    while let Some(line) = lines.next() {
        kept.push(line);
        let is_copied = line.split_whitespace().any(|word| ["cat", "tee"].contains(&word)) && !line.contains('|');
        let Some((_, rest)) = line.split_once("<<").filter(|_| is_copied) else { continue };
        let end = rest.trim_start_matches('-').split_whitespace().next().unwrap_or_default().trim_matches(['\'', '"']);
        if let Some(count) = lines.clone().position(|own| own.trim() == end) {
            kept.push("[text]");
            kept.extend(lines.nth(count));
        }
    }
    kept.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_files_text_goes_and_a_script_stays() {
        assert_eq!(without_documents("cat > a <<'END'\nwords\nEND\nls"), "cat > a <<'END'\n[text]\nEND\nls");
        assert_eq!(without_documents("python3 - <<END\nprint(1)\nEND"), "python3 - <<END\nprint(1)\nEND");
    }
}
