//! The open panels, as a grid of the newest that fit.

use ephemeron::prelude::*;
use ratatui::Frame;
use ratatui::layout::Constraint::Fill;
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{RenderDirection, Sparkline};

use super::{boxed, color};
use crate::desk::Panel;
use crate::worker::FULL_SCALE;

const LEAST_WIDTH: u16 = 19;
const LEAST_HEIGHT: u16 = 3;

pub fn draw(frame: &mut Frame<'_>, area: Rect, panels: &[Gc<'_, Panel<'_>>], accent: Color) {
    let [caption, grid] = Layout::vertical([1.into(), Fill(1)]).areas(area);
    let columns = usize::from(grid.width / LEAST_WIDTH).min(panels.len()).max(1);
    let rows = usize::from(grid.height / LEAST_HEIGHT).min(panels.len().div_ceil(columns));
    let shown = &panels[panels.len().saturating_sub(rows * columns)..];

    let text = match (panels.len(), panels.len() - shown.len()) {
        (0, _) => " No open panels: press o".into(),
        (open, 0) => format!(" Open panels: {open}"),
        (open, hidden) => format!(" Open panels: {open} ({hidden} older not shown)"),
    };
    frame.render_widget(text.fg(accent), caption);

    let strips = Layout::vertical(vec![Fill(1); rows]).split(grid);
    let across = Layout::horizontal(vec![Fill(1); columns]);
    let cells = strips.iter().flat_map(|&strip| across.split(strip).to_vec());
    for (panel, cell) in shown.iter().zip(cells) {
        let title = Line::from_iter([
            format!(" #{} ", panel.number).into(),
            format!("{} ", panel.link).bold().fg(color(panel.link)),
        ]);
        let plot = Sparkline::default()
            .data(panel.plot.readings())
            .max(FULL_SCALE)
            .direction(RenderDirection::RightToLeft)
            .fg(panel.accent.get());
        frame.render_widget(plot.block(boxed(title)), cell);
    }
}
