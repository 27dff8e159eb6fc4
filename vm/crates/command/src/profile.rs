//! `--profile guest`: writes samples in the format that the Firefox Profiler opens.

use std::io::{self, BufWriter, Write};
use std::time::{Duration, SystemTime};

use fxprof_processed_profile::{
    CategoryColor, CpuDelta, Frame, FrameFlags, FrameInfo, Profile as Document, ReferenceTimestamp, Timestamp,
};
use mimeo_core::Tier;
use mimeo_inspect::{Place, Profile};

pub fn tier_name(place: &Place) -> &'static str {
    match place.tier {
        Some(Tier::Baseline) => "baseline",
        Some(_) => "optimized",
        None => "native",
    }
}

pub fn write(profile: &Profile, start: SystemTime, title: &str, file: impl Write) -> io::Result<()> {
    let time = |elapsed: Duration| Timestamp::from_nanos_since_reference(elapsed.as_nanos() as u64);
    let mut document = Document::new(title, ReferenceTimestamp::from_system_time(start), profile.interval.into());
    document.set_symbolicated(true);
    let process = document.add_process(title, std::process::id(), time(Duration::ZERO));
    let thread = document.add_thread(process, std::process::id(), time(Duration::ZERO), true);
    let categories =
        [("baseline", CategoryColor::Orange), ("optimized", CategoryColor::Green), ("native", CategoryColor::Blue)]
            .map(|(name, color)| (name, document.add_category(name, color)));

    let mut frame = |place: &Place| {
        let (_, category) = categories.into_iter().find(|&(name, _)| name == tier_name(place)).expect("each has one");
        let frame = Frame::Label(document.intern_string(&place.name));
        document.intern_frame(thread, FrameInfo { frame, category_pair: category.into(), flags: FrameFlags::empty() })
    };
    let frames: Vec<_> = profile.places.iter().map(&mut frame).collect();
    for sample in &profile.samples {
        let callers_first = sample.stack.iter().rev();
        let stack =
            callers_first.fold(None, |caller, &place| Some(document.intern_stack(thread, caller, frames[place])));
        document.add_sample(thread, time(sample.time), stack, CpuDelta::from(profile.interval), 1);
    }

    let mut writer = BufWriter::new(file);
    serde_json::to_writer(&mut writer, &document)?;
    writer.flush()
}
