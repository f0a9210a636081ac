// Light or dark: the system's choice, until the user makes one.
import { button } from "./controls";

const KEY = "purlin.theme";
const system = matchMedia("(prefers-color-scheme: dark)");

// Storage is refused in some private windows and for some local files.
function storage(): Storage | undefined {
  try {
    return localStorage;
  } catch {
    return undefined;
  }
}

function apply(theme: string): void {
  document.documentElement.dataset.theme = theme;
  window.dispatchEvent(new Event("theme"));
}

export function startTheme(): void {
  const follow = (): void => apply(storage()?.getItem(KEY) ?? (system.matches ? "dark" : "light"));
  system.addEventListener("change", follow);
  follow();
}

export function themeButton(): HTMLElement {
  const toggle = (): void => {
    const theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
    storage()?.setItem(KEY, theme);
    apply(theme);
  };
  return button("◐ Theme", toggle, { class: "quiet", title: "Switch between light and dark" });
}

/** A colour of styles/theme.css, for a canvas, which cannot read variables. */
export function colour(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

export const SERIES_COLOURS = 10;

export function seriesColour(index: number): string {
  return colour(`series-${index % SERIES_COLOURS}`);
}
