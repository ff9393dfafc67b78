//! One SVG picture, with a panel of bars for each charted row.

use crate::{
    contestant::Contestant,
    results::{Results, Row},
};

const COLUMNS: usize = 2;
const PANEL_WIDTH: usize = 400;
const PANEL_HEIGHT: usize = 160;
const LONGEST_BAR: f64 = 180.0;
const LINE: usize = 24;

pub fn draw(results: &Results) -> String {
    let rows: Vec<_> = results.rows.iter().filter(|row| row.charted).collect();
    let (width, height) = (COLUMNS * PANEL_WIDTH, rows.len().div_ceil(COLUMNS) * PANEL_HEIGHT + LINE / 2);
    let mut lines = vec![
        format!(r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" role="img""#),
        r##"  font-family="sans-serif" font-size="13" fill="#1f2328">"##.into(),
        "<title>Pintle and its peers. Shorter bars are better.</title>".into(),
        r##"<rect width="100%" height="100%" fill="#fff"/>"##.into(),
    ];
    for (index, row) in rows.into_iter().enumerate() {
        let (x, y) = (index % COLUMNS * PANEL_WIDTH + 16, index / COLUMNS * PANEL_HEIGHT + LINE);
        lines.push(format!(r#"<g transform="translate({x} {y})">"#));
        lines.extend(panel(row));
        lines.push("</g>".into());
    }
    lines.join("\n") + "\n</svg>\n"
}

fn panel(row: &Row) -> Vec<String> {
    let bars: Vec<_> = Contestant::ALL.into_iter().filter_map(|who| Some((who, row.median(who)?))).collect();
    let most = bars.iter().map(|&(_, value)| value).fold(f64::MIN_POSITIVE, f64::max);
    let mut lines = vec![format!(r#"<text font-weight="bold">{}</text>"#, row.title)];
    for (index, (who, value)) in bars.into_iter().enumerate() {
        let (y, length) = ((index + 1) * LINE, value / most * LONGEST_BAR);
        let colour = if who == Contestant::Pintle { "#0969da" } else { "#afb8c1" };
        lines.extend([
            format!(r#"<text y="{y}">{}</text>"#, who.name()),
            format!(r#"<rect x="116" y="{}" width="{length:.1}" height="16" fill="{colour}"/>"#, y - 13),
            format!(r#"<text x="{:.1}" y="{y}">{}</text>"#, length + 122.0, row.show(value)),
        ]);
    }
    lines
}
