//! What all pictures share.

use plotters::coord::Shift;
use plotters::prelude::*;

pub(super) type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub(super) type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// Okabe and Ito's colours, which stay apart under colour blindness.
pub(super) const PALETTE: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
];
/// For labels: those, and six of Paul Tol's.
pub(super) fn label_colour(place: usize) -> RGBColor {
    const MORE: [RGBColor; LABEL_COLOURS - PALETTE.len()] = [
        RGBColor(51, 34, 136),
        RGBColor(153, 153, 51),
        RGBColor(136, 34, 85),
        RGBColor(17, 90, 41),
        RGBColor(238, 51, 119),
        RGBColor(102, 51, 0),
    ];
    [PALETTE, MORE].as_flattened()[place % LABEL_COLOURS]
}
pub(super) const LABEL_COLOURS: usize = 12;
pub(super) const INK: RGBColor = RGBColor(50, 50, 50);
pub(super) const GRID: RGBColor = RGBColor(228, 228, 228);

pub(super) fn font(size: u32) -> TextStyle<'static> {
    ("sans-serif", size).into_font().color(&INK)
}

/// A user's text, cut to about `most` letters. plotters escapes markup, but not the characters that XML forbids.
pub(super) fn caption(text: &str, most: usize) -> String {
    let letters: Vec<char> = text
        .replace(|c: char| c.is_control() || "\u{fffe}\u{ffff}".contains(c), " ")
        .chars()
        .collect();
    // Labels that are alike mostly differ at their end.
    match letters.len() > most {
        true => letters[..most / 2]
            .iter()
            .chain(&['…'])
            .chain(&letters[letters.len() + 1 - most / 2..])
            .collect(),
        false => letters.into_iter().collect(),
    }
}

pub(super) fn blend(from: RGBColor, to: RGBColor, share: f64) -> RGBColor {
    let channel = |from: u8, to: u8| {
        (f64::from(from) + share * (f64::from(to) - f64::from(from))).round() as u8
    };
    RGBColor(channel(from.0, to.0), channel(from.1, to.1), channel(from.2, to.2))
}

/// The SVG text of what `draw` puts on a white sheet.
pub(super) fn render(size: (u32, u32), draw: impl FnOnce(&Area) -> Drawn) -> String {
    let mut svg = String::new();
    let sheet = SVGBackend::with_string(&mut svg, size).into_drawing_area();
    let drawn = sheet.fill(&WHITE).and_then(|()| draw(&sheet)).and_then(|()| sheet.present());
    drawn.expect("drawing into a string does not fail");
    drop(sheet);
    svg
}

/// Pictures one below the other, each under any title.
pub(crate) fn stacked(mut pictures: Vec<(Option<String>, String)>) -> String {
    if let [(None, _)] = pictures[..] {
        return pictures.remove(0).1;
    }
    let title = |text: String| {
        render((720.max(40 + 16 * text.chars().count().min(80) as u32), 56), |sheet| {
            sheet.draw_text(&caption(&text, 80), &font(32), (20, 16))
        })
    };
    let size = |svg: &str, name: &str| -> u32 {
        svg.split_once(&format!(" {name}=\""))
            .and_then(|it| it.1.split('"').next()?.parse().ok())
            .unwrap_or(0)
    };
    let (mut width, mut height, mut body) = (0, 0, String::new());
    for svg in pictures.into_iter().flat_map(|(name, svg)| name.map(title).into_iter().chain([svg]))
    {
        body += &svg.replacen("<svg ", &format!("<svg y=\"{height}\" "), 1);
        (width, height) = (width.max(size(&svg, "width")), height + size(&svg, "height"));
    }
    render((width, height), |_| Ok(())).replace("</svg>", &format!("{body}</svg>"))
}
