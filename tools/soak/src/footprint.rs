//! What a process holds.

use std::{fmt, fs};

use anyhow::{Context, Result};

#[derive(Clone, Copy)]
pub struct Footprint {
    pub resident_kib: usize,
    pub mappings: usize,
    pub descriptors: usize,
}

impl Footprint {
    pub fn of(process: u32) -> Result<Self> {
        let status = fs::read_to_string(format!("/proc/{process}/status"))?;
        let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB"));
        Ok(Self {
            resident_kib: resident.context("the process has no resident size")?.parse()?,
            mappings: fs::read_to_string(format!("/proc/{process}/maps"))?.lines().count(),
            descriptors: fs::read_dir(format!("/proc/{process}/fd"))?.count(),
        })
    }

    pub fn is_within(self, slack: Self, start: Self) -> bool {
        self.resident_kib <= start.resident_kib + slack.resident_kib
            && self.mappings <= start.mappings + slack.mappings
            && self.descriptors <= start.descriptors + slack.descriptors
    }
}

impl fmt::Display for Footprint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:5} KiB {:9} {:12}", self.resident_kib, self.mappings, self.descriptors)
    }
}
