//! The table as bars on a logarithmic axis, which grow from parity with the fastest peer.

use crate::table::Line;

const ROW: usize = 20;
const PARITY: f64 = 560.0;
const DOUBLING: f64 = 75.0;

pub fn draw(lines: &[Line]) -> String {
    let x = |ratio: f64| PARITY + DOUBLING * ratio.clamp(0.25, 32.0).log2();
    let bottom = 40 + ROW * lines.len();
    let mut svg = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1120 {}" font-family="sans-serif" font-size="12">"#,
            bottom + 24
        ),
        r#"<rect width="100%" height="100%" fill="white"/>"#.to_owned(),
        format!(
            r#"<text x="{PARITY}" y="22" text-anchor="middle" font-size="14">Speed of workcrew over the fastest peer</text>"#
        ),
    ];
    for tick in [0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0] {
        let (at, colour) = (x(tick), if tick == 1.0 { "black" } else { "gainsboro" });
        svg.push(format!(r#"<path d="M{at} 34V{bottom}" stroke="{colour}"/>"#));
        svg.push(format!(
            r#"<text x="{at}" y="{}" text-anchor="middle">{tick}×</text>"#,
            bottom + 16
        ));
    }
    for (row, Line { name, peer, ratio }) in lines.iter().enumerate() {
        let (y, end) = (48 + ROW * row, x(*ratio));
        let (name, colour) =
            (name.replace('`', ""), if *ratio < 1.0 { "darkorange" } else { "steelblue" });
        svg.push(format!(r#"<text x="400" y="{}" text-anchor="end">{name}</text>"#, y + 4));
        svg.push(format!(
            r#"<path d="M{PARITY} {y}H{end:.1}" stroke="{colour}" stroke-width="13"/>"#
        ));
        let peer = peer.replace('`', "");
        svg.push(format!(
            r#"<text x="{:.1}" y="{}">{ratio:.2}× {peer}</text>"#,
            end.max(PARITY) + 6.0,
            y + 4
        ));
    }
    svg.join("\n") + "\n</svg>\n"
}
