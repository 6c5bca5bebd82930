use std::collections::BTreeMap;
use std::hint::black_box;

mod text {
    pub trait Weigh {
        fn weigh(&self) -> usize;
    }

    impl<T: AsRef<str>> Weigh for Vec<T> {
        #[inline(always)]
        fn weigh(&self) -> usize {
            unsafe { std::ptr::read_volatile(&self.len()) * 77 } // in weigh
        }
    }
}

#[inline(never)]
fn count(words: Vec<String>) -> usize {
    let weight = text::Weigh::weigh(&words); // calls weigh
    let mut counts = BTreeMap::new();
    for word in words {
        *counts.entry(word).or_insert(0) += weight;
    }
    counts.values().map(|count| count + 1).sum()
}

fn main() {
    println!("{}", count(black_box(std::env::args().collect())));
}
