//! BM25 of each passage and of each whole file, in one walk over the postings. Its statistics are those of the files
//! that are searched, so other versions and other branches change no ranking.

use super::question::{Mark, Question, Word};
use crate::Result;
use crate::store::{Field, IS_TEST, Store, StoredPassage};
use foldhash::HashMap;

/// BM25's two settings: how many times a word has to occur to earn half its share, and how far length counts against.
struct Curve {
    saturation: f32,
    length_weight: f32,
}

const OF_PASSAGE: Curve = Curve { saturation: 4.0, length_weight: 0.8 };
const OF_FILE: Curve = Curve { saturation: 2.5, length_weight: 0.15 };
const OF_NAMES: Curve = Curve { saturation: 2.0, length_weight: 0.2 };
/// A word in a definition's name counts as this many more in its passage.
const NAME_COUNT: f32 = 1.5;
const TEST_COUNT: f32 = 0.3;
/// Everyday words are rare in code without being telling, so rarity counts for less than it does in prose.
const RARITY_POWER: f32 = 0.6;
/// A question tends to name its subject first.
const LATER_WORD: f32 = 0.9;
/// A word that is in more passages gains nothing from its synonyms, which would only take time.
const COMMON_PASSAGES: usize = 30_000;
const MARKS: [(Mark, f32); 4] =
    [(Mark::Spelled, 0.5), (Mark::Method, 0.2), (Mark::Prominent, 0.5), (Mark::Exported, 0.6)];

/// Each is from 0 to 1.
#[derive(Clone, Copy, Default)]
pub struct FileTally {
    pub text: f32,
    /// How much of the question it has at all.
    pub coverage: f32,
    /// The same for the names that it defines.
    pub names: f32,
    pub phrases: f32,
    /// Whether it defines a name that the question mentions.
    pub definition: f32,
    pub passage: f32,
    pub second_passage: f32,
}

pub struct Tally {
    pub files: Vec<FileTally>,
    /// Those that have anything: the file's number, the passage's, and its score.
    pub passages: Vec<(u32, u32, f32)>,
    /// How much of the question each word is, by how rare it is.
    pub shares: Vec<f32>,
}

/// How often one word is in each passage and file.
struct Counts {
    in_passage: Vec<f32>,
    passages: Vec<(u32, StoredPassage)>,
    in_file: Vec<f32>,
    in_names: Vec<f32>,
}

struct Counter<'a> {
    store: &'a Store,
    is_searched: &'a [bool],
    file_count: f32,
    passage_count: f32,
    term_count: f32,
}

fn rarity(having: f32, all: f32) -> f32 {
    (1.0 + (all - having + 0.5) / (having + 0.5)).ln()
}

impl Curve {
    /// From 0 to 1.
    fn score(&self, count: f32, relative_length: f32) -> f32 {
        count / (count + self.saturation * (1.0 - self.length_weight + self.length_weight * relative_length))
    }
}

impl Tally {
    /// `is_searched` has a place for each of the store's files.
    pub fn of(store: &Store, is_searched: &[bool], question: &Question) -> Result<Self> {
        let mut counter = Counter { store, is_searched, file_count: 0.0, passage_count: 0.0, term_count: 0.0 };
        for (file, _) in store.files.iter().zip(is_searched).filter(|(_, is_searched)| **is_searched) {
            counter.file_count += 1.0;
            counter.passage_count += file.passages as f32;
            counter.term_count += file.length as f32;
        }
        let mut tally =
            Self { files: vec![FileTally::default(); store.files.len()], passages: Vec::new(), shares: Vec::new() };
        // The place of each passage in `tally.passages`, counted from 1.
        let mut places = vec![0_u32; store.passage_count()];
        counter.add_words(question, &mut tally, &mut places)?;
        for (file, _, score) in &tally.passages {
            let own = &mut tally.files[*file as usize];
            own.second_passage = own.second_passage.max(own.passage.min(*score));
            own.passage = own.passage.max(*score);
        }
        counter.add_phrases(question, &mut tally)?;
        counter.add_definitions(question, &mut tally, &mut places)?;
        Ok(tally)
    }

    fn add_to_passage(&mut self, places: &mut [u32], number: u32, file: u32, score: f32) {
        let place = &mut places[number as usize];
        if *place == 0 {
            self.passages.push((file, number, 0.0));
            *place = self.passages.len() as u32;
        }
        self.passages[*place as usize - 1].2 += score;
    }
}

impl Counter<'_> {
    fn postings(&self, field: Field, term: &str, mut visit: impl FnMut(u32, StoredPassage, f32)) -> Result<()> {
        self.store.postings(field, term, |number, passage, count| {
            if self.is_searched.get(passage.file as usize) == Some(&true) {
                let worth = if passage.flags & IS_TEST == 0 { 1.0 } else { TEST_COUNT };
                visit(number as u32, passage, count as f32 * worth);
            }
        })
    }

    fn count(&self, word: &Word, counts: &mut Counts) -> Result<()> {
        let fields = [(Field::Text, 1.0, &mut counts.in_file), (Field::Names, NAME_COUNT, &mut counts.in_names)];
        for (field, worth, in_files) in fields {
            for (term, weight) in &word.terms {
                if *weight < 0.5 && counts.passages.len() > COMMON_PASSAGES {
                    continue;
                }
                self.postings(field, term, |number, passage, count| {
                    let in_passage = &mut counts.in_passage[number as usize];
                    if *in_passage == 0.0 {
                        counts.passages.push((number, passage));
                    }
                    *in_passage += count * weight * worth;
                    in_files[passage.file as usize] += count * weight;
                })?;
            }
        }
        Ok(())
    }

    fn add_words(&self, question: &Question, tally: &mut Tally, places: &mut [u32]) -> Result<()> {
        let mut counts = Counts {
            in_passage: vec![0.0; places.len()],
            passages: Vec::new(),
            in_file: vec![0.0; tally.files.len()],
            in_names: vec![0.0; tally.files.len()],
        };
        let per_passage_length = self.passage_count / self.term_count.max(1.0);
        let per_file_length = self.file_count / self.term_count.max(1.0);
        for (place, word) in question.words.iter().enumerate() {
            self.count(word, &mut counts)?;
            let having: f32 = counts.passages.iter().map(|(own, _)| counts.in_passage[*own as usize].min(1.0)).sum();
            let share = rarity(having, self.passage_count).powf(RARITY_POWER) * LATER_WORD.powi(place as i32);
            tally.shares.push(if having > 0.0 { share } else { 0.0 });
            for (number, passage) in counts.passages.drain(..) {
                let count = std::mem::take(&mut counts.in_passage[number as usize]);
                let score = OF_PASSAGE.score(count, f32::from(passage.length) * per_passage_length);
                tally.add_to_passage(places, number, passage.file, share * score);
            }
            for (number, file) in tally.files.iter_mut().enumerate() {
                let count = std::mem::take(&mut counts.in_file[number]);
                let in_names = std::mem::take(&mut counts.in_names[number]);
                if count + in_names > 0.0 {
                    let length = self.store.files[number].length as f32 * per_file_length;
                    file.text += share * OF_FILE.score(count, length);
                    file.coverage += share * count.min(1.0);
                    file.names += share * OF_NAMES.score(in_names, length);
                }
            }
        }
        let whole = tally.shares.iter().sum::<f32>().max(f32::MIN_POSITIVE);
        tally.shares.iter_mut().for_each(|share| *share /= whole);
        tally.passages.iter_mut().for_each(|(.., score)| *score /= whole);
        for file in &mut tally.files {
            file.text /= whole;
            file.coverage /= whole;
            file.names /= whole;
        }
        Ok(())
    }

    fn add_phrases(&self, question: &Question, tally: &mut Tally) -> Result<()> {
        for phrase in &question.phrases {
            let mut counts: HashMap<u32, f32> = HashMap::default();
            self.postings(Field::Text, phrase, |_, passage, count| *counts.entry(passage.file).or_default() += count)?;
            let share = rarity(counts.len() as f32, self.file_count) / rarity(1.0, self.file_count);
            for (file, count) in counts {
                let own = &mut tally.files[file as usize].phrases;
                *own = own.max(share * OF_FILE.score(count, 1.0));
            }
        }
        Ok(())
    }

    fn add_definitions(&self, question: &Question, tally: &mut Tally, places: &mut [u32]) -> Result<()> {
        for name in &question.names {
            let mut strengths: HashMap<(u32, u32), f32> = HashMap::default();
            for (mark, worth) in MARKS {
                self.postings(Field::Names, &mark.term(name), |number, passage, count| {
                    *strengths.entry((passage.file, number)).or_default() += worth * count.min(1.0);
                })?;
            }
            for ((file, number), strength) in strengths {
                let strength = strength.min(1.0);
                let own = &mut tally.files[file as usize].definition;
                *own = own.max(strength);
                tally.add_to_passage(places, number, file, if question.is_name { strength } else { strength / 10.0 });
            }
        }
        Ok(())
    }
}
