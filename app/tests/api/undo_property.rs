//! Random commands in two conversations and edits by hand, overlapping in time, with Undo and Redo in any order.
//!
//! Every edit writes a mark of its own. An undo may remove only marks that its turn wrote or that its redo brought
//! back, and a redo only those that an undo brought back. So no edit by hand is ever lost to either.

use crate::support::undoing::*;
use crate::support::*;
use proptest::prelude::*;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;

const FILES: [&str; 5] = ["a", "b", "d/c", "d/e", "f/c"];

/// How, where, and a second place.
type Edit = (usize, usize, usize);

#[derive(Clone, Debug)]
enum Meanwhile {
    ByHand(Edit),
    OtherTurn(Edit),
    /// Of one of the other conversation's turns.
    Revert {
        turn: usize,
        redo: bool,
    },
}

#[derive(Clone, Debug)]
enum Move {
    Turn { chat: usize, first: Edit, meanwhile: Vec<Meanwhile>, second: Edit },
    ByHand(Edit),
    Revert { chat: usize, turn: usize, redo: bool },
}

fn moves() -> impl Strategy<Value = Vec<Move>> {
    let edit = || (0..60usize, 0..FILES.len(), 0..FILES.len());
    let is_redo = || prop::bool::weighted(0.35);
    let meanwhile = prop_oneof![
        3 => edit().prop_map(Meanwhile::ByHand),
        1 => edit().prop_map(Meanwhile::OtherTurn),
        1 => (0..3usize, is_redo()).prop_map(|(turn, redo)| Meanwhile::Revert { turn, redo }),
    ];
    let turn = (0..2usize, edit(), prop::collection::vec(meanwhile, 0..3), edit());
    let one = prop_oneof![
        3 => turn.prop_map(|(chat, first, meanwhile, second)| Move::Turn { chat, first, meanwhile, second }),
        1 => edit().prop_map(Move::ByHand),
        6 => (0..2usize, 0..2usize, is_redo()).prop_map(|(chat, turn, redo)| Move::Revert { chat, turn, redo }),
    ];
    prop::collection::vec(one, 15..25)
}

struct Played {
    id: String,
    /// The marks that its undo may remove, and those that its redo may.
    removable: [BTreeSet<String>; 2],
}

struct World<'a> {
    app: &'a TestApp,
    chats: &'a [Chat; 2],
    turns: [Vec<Played>; 2],
    marks_made: usize,
}

impl World<'_> {
    fn mark(&mut self, by: &str) -> String {
        self.marks_made += 1;
        format!("mark-{by}-{}", self.marks_made)
    }

    /// How often each mark is on disk.
    fn marks(&self) -> BTreeMap<String, usize> {
        let mut marks = BTreeMap::new();
        for description in contents(&self.app.path("")).values() {
            for mark in
                description.split(' ').flat_map(|word| word.split("\\n")).filter(|word| word.starts_with("mark-"))
            {
                *marks.entry(mark.to_owned()).or_default() += 1;
            }
        }
        marks
    }

    /// A command, and the mark that it may write.
    fn command(&mut self, (how, place, other): Edit) -> (String, String) {
        let mark = self.mark("agent");
        let path = FILES[place];
        let other = FILES[other];
        let command = match how % 10 {
            0 | 1 => format!("echo {mark} >> {path}"),
            2 | 3 => format!("sed -i '{}i {mark}' {path}", 1 + how / 3),
            4 => format!("mkdir -p d f; echo {mark} > {path}"),
            5 => format!("rm {path}"),
            6 => format!("mv {path} {other}"),
            7 => "mv -T d f || mv -T f d".to_owned(),
            8 => format!("chmod 7{}4 {path}", how % 7),
            _ => "rm -r f".to_owned(),
        };
        (command, mark)
    }

    /// Saves in place or by renaming, as editors do.
    fn edit_by_hand(&mut self, (how, place, _): Edit) {
        let path = FILES[place];
        let old = fs::read_to_string(self.app.path(path)).unwrap_or_default();
        let mut lines: Vec<String> = old.lines().map(|line| format!("{line}\n")).collect();
        lines.insert((how / 2).min(lines.len()), self.mark("hand") + "\n");
        if how % 2 == 0 {
            return self.app.write(path, lines.concat());
        }
        self.app.write(&format!("{path}~"), lines.concat());
        fs::rename(self.app.path(&format!("{path}~")), self.app.path(path)).unwrap();
    }

    async fn take_turn(&mut self, chat: usize, first: Edit, meanwhile: Vec<Meanwhile>, second: Edit) {
        let (first, first_mark) = self.command(first);
        let (second, second_mark) = self.command(second);
        let paused = pause(self.app, &self.chats[chat], &first, &second).await;
        for step in meanwhile {
            match step {
                Meanwhile::ByHand(edit) => self.edit_by_hand(edit),
                Meanwhile::Revert { turn, redo } => self.revert(1 - chat, turn, redo).await,
                Meanwhile::OtherTurn(edit) => {
                    let (command, mark) = self.command(edit);
                    let id = self.chats[1 - chat].run([shell(&command)]).await.id;
                    self.turns[1 - chat].push(Played { id, removable: [[mark].into(), [].into()] });
                }
            }
        }
        let id = paused.finish().await;
        self.turns[chat].push(Played { id, removable: [[first_mark, second_mark].into(), [].into()] });
    }

    /// `back` counts from the conversation's latest turn.
    async fn revert(&mut self, chat: usize, back: usize, redo: bool) {
        let Some(turn) = self.turns[chat].len().checked_sub(back + 1) else { return };
        let before = self.marks();
        let path = turn_path(&self.chats[chat], &self.turns[chat][turn].id, if redo { "redo" } else { "undo" });
        let answer = self.app.api.request("POST", &path, json!({})).await;
        assert!(matches!(answer.status, 200 | 409), "{}", answer.body);
        let after = self.marks();
        let removable = &mut self.turns[chat][turn].removable;
        for mark in before.keys().filter(|mark| !after.contains_key(*mark)) {
            assert!(removable[usize::from(redo)].contains(mark), "{path} lost {mark}: {}", answer.body);
        }
        let brought_back = after.iter().filter(|(mark, count)| before.get(*mark) < Some(count));
        removable[usize::from(!redo)].extend(brought_back.map(|(mark, _)| mark.clone()));
    }
}

async fn play_out(moves: Vec<Move>) {
    let app = TestApp::start().await;
    app.auto_approve().await;
    for path in &FILES[..4] {
        app.write(path, numbered(30));
    }
    let chats = [app.chat().await, app.chat().await];
    let mut world = World { app: &app, chats: &chats, turns: Default::default(), marks_made: 0 };
    for step in moves {
        match step {
            Move::Turn { chat, first, meanwhile, second } => world.take_turn(chat, first, meanwhile, second).await,
            Move::ByHand(edit) => world.edit_by_hand(edit),
            Move::Revert { chat, turn, redo } => world.revert(chat, turn, redo).await,
        }
    }
    // An undo that refused everything would lose nothing either.
    assert_round_trip(&app, &chats[0], [shell("echo last | tee -a a b")]).await;
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 30, ..seeded::config(12) })]

    #[test]
    fn no_undo_or_redo_loses_an_edit_of_anyone_elses(moves in moves()) {
        tokio::runtime::Runtime::new().unwrap().block_on(play_out(moves));
    }
}
