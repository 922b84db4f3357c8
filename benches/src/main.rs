//! Times workcrew beside its peers, and prints a table.
//!
//! ```text
//! cargo bench --manifest-path benches/Cargo.toml -- [--wide] [--hog] [--chart FILE] [NAME...]
//! ```

mod chart;
mod checksum;
mod costs;
mod jobs;
mod maps;
mod options;
mod race;
mod streams;
mod wide;
mod work;

use std::path::PathBuf;

use clap::Parser;
use race::Table;

#[derive(Parser)]
struct Args {
    /// Run only the rows whose name contains one of these.
    names: Vec<String>,
    /// Run the survey of sizes, item types and worker counts instead of the main table.
    #[arg(long)]
    wide: bool,
    /// Keep one more thread busy all the time.
    #[arg(long)]
    hog: bool,
    /// Rounds for each row.
    #[arg(long, default_value_t = 15)]
    rounds: usize,
    /// Also list every contender's times.
    #[arg(long)]
    all: bool,
    /// Draw the table as an SVG chart. A relative path starts in `benches`.
    #[arg(long)]
    chart: Option<PathBuf>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    if args.hog {
        std::thread::spawn(|| {
            loop {
                std::hint::black_box(0);
            }
        });
    }
    let mut table = Table::new(args.names, args.rounds, args.all);
    if args.wide {
        wide::rows(&mut table);
    } else {
        jobs::rows(&mut table);
        maps::rows(&mut table);
        streams::rows(&mut table);
        options::retry_rows(&mut table);
        checksum::rows(&mut table)?;
        options::overhead_rows(&mut table);
        costs::report(&table);
    }
    args.chart.map_or(Ok(()), |path| std::fs::write(path, chart::draw(table.lines())))?;
    Ok(())
}
