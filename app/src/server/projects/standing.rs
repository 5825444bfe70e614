//! How a branch stands to its target: what it is compared with, and whether it has anything to land.

use crate::server::store::{BranchRecord, Saved};
use branches::{Mirror, Result};

/// A branch as it is now, beside its target.
pub struct Standing {
    pub saved: Saved,
    pub left_out: Vec<String>,
    pub tip: String,
    pub ancestry: Ancestry,
    pub has_unlanded_work: bool,
}

/// How a branch's history stands to its target's.
pub struct Ancestry {
    /// What its files are compared with: as a rule, the newest commit that both have.
    pub base: String,
    /// The newest commit that it has taken from its target.
    pub taken: String,
    /// The target no longer has that commit, which a merge would bring back.
    pub is_target_rewritten: bool,
}

impl Standing {
    /// `known` is the record from before the branch was `saved`. Blocks.
    pub(super) fn of(
        mirror: &Mirror,
        known: &BranchRecord,
        saved: Saved,
        left_out: Vec<String>,
        tip: String,
    ) -> Result<Self> {
        let mut ancestry = Ancestry::of(mirror, known, &saved.head, &tip)?;
        let mut has_unlanded_work = mirror.tree_of(&ancestry.base)? != saved.tree;
        // The target may have the same changes in other commits, as after a pull request that was squashed.
        if has_unlanded_work
            && ancestry.base != tip
            && mirror.merge(&tip, &saved.commit)?.tree == mirror.tree_of(&tip)?
        {
            has_unlanded_work = false;
            ancestry.base.clone_from(&saved.commit);
        }
        Ok(Self { saved, left_out, tip, ancestry, has_unlanded_work })
    }
}

impl Ancestry {
    fn of(mirror: &Mirror, known: &BranchRecord, head: &str, tip: &str) -> Result<Self> {
        // The work has to be saved even if the two have nothing in common.
        let base = mirror.merge_base(head, tip).or_else(|_| mirror.first_commit(head))?;
        let plain = Self { base: base.clone(), taken: base.clone(), is_target_rewritten: false };
        let Some((taken, before)) = known.taken.clone().zip(known.saved.as_ref()) else { return Ok(plain) };
        if taken == base || !mirror.is_ancestor(&taken, head)? {
            return Ok(plain);
        }
        if !mirror.is_ancestor(&taken, tip)? {
            return Ok(Self { base: taken.clone(), taken, is_target_rewritten: true });
        }
        // What the branch had before the target did is its own, and is to land again if the landing is taken back.
        let is_own = mirror.is_ancestor(&base, &before.head)? || mirror.tree_of(&base)? == before.tree;
        if is_own {
            return Ok(Self { taken, ..plain });
        }
        // The same goes for the merge that landed it, of which only the other side was the target's.
        match &mirror.parents(&base)?[..] {
            [targets, own] if mirror.is_ancestor(own, &before.head)? => Ok(Self { taken: targets.clone(), ..plain }),
            _ => Ok(plain),
        }
    }
}
