//! The options and the features that are in force. Only an attachment ever changes them.

use super::Observer;
use super::atomic_ref::AtomicRef;
use super::session::FEATURES;
use clprof_options::Options;
use std::ops::Deref;

/// Options, with the observers that they turn on. It is never freed, because a thread may use it at
/// any time.
pub struct Choice {
    pub options: Options,
    observers: Box<[&'static dyn Observer]>,
}

fn observers_of(options: &Options) -> impl Iterator<Item = &'static dyn Observer> + use<> {
    let observers = FEATURES.get().map_or(Vec::new(), |features| features(options));
    observers.into_iter().map(|observer| &*Box::leak(observer))
}

impl Choice {
    /// The choice that a session begins with.
    #[inline(never)]
    pub(super) fn first(options: &Options) -> &'static Self {
        let observers = observers_of(options).collect();
        Box::leak(Box::new(Self { options: options.clone(), observers }))
    }

    /// The choice for an attachment: the features of this one, and those that `options` adds.
    pub(super) fn for_attachment(&self, options: Options) -> &'static Self {
        let mut added = options.chosen_at_attach();
        added.stacks &= !self.options.takes_sites();
        let observers = self.observers.iter().copied().chain(observers_of(&added)).collect();
        Box::leak(Box::new(Self { options, observers }))
    }
}

/// The observers of the choice that is in force.
pub struct Observers(AtomicRef<Choice>);

impl Observers {
    pub(super) fn new(choice: &'static Choice) -> Self {
        let observers = Self(AtomicRef::none());
        observers.replace(choice);
        observers
    }

    pub(super) fn replace(&self, choice: &'static Choice) {
        self.0.set(Some(choice));
    }

    #[inline]
    pub(super) fn choice(&self) -> &'static Choice {
        self.0.get().expect("a choice is set from the start")
    }
}

impl Deref for Observers {
    type Target = [&'static dyn Observer];

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.choice().observers
    }
}
