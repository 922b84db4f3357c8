//! Times workcrew beside its peers, and prints a table.
//!
//! ```text
//! cargo bench --manifest-path benches/Cargo.toml -- [--wide] [--hog] [--chart FILE] [NAME...]
//! ```

mod answer;
mod chart;
mod checksum;
mod costs;
mod crawls;
mod folds;
mod growth;
mod jobs;
mod joins;
mod journal;
mod look_ahead;
mod maps;
mod options;
mod peers;
mod race;
mod shares;
mod streams;
mod table;
mod wide;
mod work;

use std::path::PathBuf;

use clap::Parser;
use race::Rounds;
use table::Table;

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
    /// Rounds for each row. Rows that take long or mostly sleep get a fifth of them.
    #[arg(long, default_value_t = 15)]
    rounds: usize,
    /// Also list every contender's times.
    #[arg(long)]
    all: bool,
    /// Draw the table as an SVG chart. A relative path starts in `benches`.
    #[arg(long)]
    chart: Option<PathBuf>,
    /// The tree of folders to walk.
    #[arg(long, default_value = "/usr/share")]
    tree: PathBuf,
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
    let mut table = Table::new(args.names, Rounds(args.rounds), args.all);
    if args.wide {
        wide::rows(&mut table);
    } else {
        jobs::rows(&mut table);
        maps::rows(&mut table);
        folds::rows(&mut table);
        joins::rows(&mut table);
        streams::rows(&mut table);
        crawls::rows(&mut table, &args.tree);
        options::retry_rows(&mut table);
        checksum::rows(&mut table);
        options::overhead_rows(&mut table);
        journal::rows(&mut table);
        look_ahead::rows(&mut table);
        shares::rows(&mut table);
        growth::rows(&mut table);
        costs::report(&table);
    }
    args.chart.map_or(Ok(()), |path| std::fs::write(path, chart::draw(table.lines())))?;
    Ok(())
}
