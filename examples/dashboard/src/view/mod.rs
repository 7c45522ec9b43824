//! Draws the application. A short terminal loses the charts first, and the keys last.

mod charts;
mod panels;

use ephemeron::prelude::*;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Padding, Paragraph, Row, Table, Wrap};

use crate::app::{App, Fate, KEYS};
use crate::desk::Link;

pub fn draw(frame: &mut Frame<'_>, app: &App) {
    let Rect { width, height, .. } = frame.area();
    let keys = key_lines(width);
    let from_height = |least, rows| Length(if height >= least { rows } else { 0 });
    let [header, open, removed, charts, status, footer] = Layout::vertical([
        from_height(4, 1),
        Fill(1),
        from_height(11 + keys.len() as u16, 4),
        from_height(19 + keys.len() as u16, if height >= 32 { 11 } else { 8 }),
        from_height(6, 1),
        Length(keys.len() as u16),
    ])
    .areas(frame.area());

    let accent = app.desk.with(|mc, desk| {
        let batch = desk.feed.latest.get().map_or(0, |batch| batch.number);
        let updated = &desk.feed.updated;
        let (weak, strong) = (updated.weak_count(mc), updated.strong_count(mc));
        let line = Line::from_iter([
            " ephemeron ".bold().fg(desk.theme.accent()),
            " new: ".into(),
            format!(" {} ", app.link).bold().black().bg(color(app.link)),
            if app.collects_when_idle { "  idle: on" } else { "  idle: off" }.into(),
            format!("  feed: batch {batch} to {weak} weak + {strong} strong").into(),
        ]);
        frame.render_widget(line, header);
        panels::draw(frame, open, &desk.panels.borrow(), desk.theme.accent());
        desk.theme.accent()
    });
    draw_removed(frame, removed, app);
    charts::draw(frame, charts, &app.history, accent);
    frame.render_widget(Line::from(app.status.as_str()).italic(), status);
    frame.render_widget(Paragraph::new(keys), footer);

    if let Some(why) = &app.why {
        // The report takes the panels' place, and more of the screen if that is small.
        let area = if open.height >= 12 && width >= 100 { open } else { open.union(removed) };
        let area = if area.height >= 12 && width >= 72 { area } else { frame.area() };
        let block = boxed(" Why is the last removed panel alive? ")
            .title_bottom(Line::from(" Esc hides this ").right_aligned())
            .border_style(Color::Yellow)
            .padding(Padding::horizontal(1));
        frame.render_widget(Clear, area);
        let report = Paragraph::new(why.as_str()).wrap(Wrap { trim: false });
        frame.render_widget(report.block(block), area);
    }
}

fn draw_removed(frame: &mut Frame<'_>, area: Rect, app: &App) {
    let rows = [Link::Weak, Link::Strong].map(|link| {
        let Fate { removed, alive, leaked, wasted_calls } = app.fate(link);
        let (state, tint) = match (alive, leaked) {
            (0, _) => ("0 alive".into(), Color::Reset),
            (_, 0) => (format!("{alive} to be collected"), Color::Yellow),
            _ => (format!("{leaked} LEAKED"), Color::Red),
        };
        Row::new([
            link.to_string().bold().fg(color(link)),
            format!("{removed} removed").into(),
            format!("{} freed", removed - alive).into(),
            state.fg(tint),
            format!("{wasted_calls} wasted calls").fg(tint),
        ])
    });
    let widths = if area.width >= 72 {
        [Length(7), Fill(3), Fill(3), Fill(5), Fill(5)]
    } else {
        [Length(6), Length(0), Fill(1), Fill(2), Length(0)]
    };
    let table = Table::new(rows, widths);
    frame.render_widget(table.block(boxed(" Removed panels ").padding(Padding::left(1))), area);
}

/// The keys, on as many lines as they need.
fn key_lines(width: u16) -> Vec<Line<'static>> {
    let mut lines = vec![Line::default()];
    for (key, action) in KEYS {
        let spans = [key.to_string().bold().yellow(), Span::from(format!(" {action}"))];
        match lines.last_mut() {
            Some(line) if line.spans.is_empty() => line.extend(spans),
            Some(line) if line.width() + action.len() + 4 <= width.into() => {
                line.push_span("  ");
                line.extend(spans);
            }
            _ => lines.push(Line::from_iter(spans)),
        }
    }
    lines
}

fn color(link: Link) -> Color {
    match link {
        Link::Weak => Color::Green,
        Link::Strong => Color::Red,
    }
}

fn boxed<'a>(title: impl Into<Line<'a>>) -> Block<'a> {
    Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(Color::DarkGray)
        .title_style(Color::Reset)
        .title(title)
}
