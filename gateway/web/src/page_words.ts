// Messages are written for the command line. These are the words that the page has in their place.

const REWORDINGS: [RegExp, string][] = [
  // Hints at flags that show what the page shows anyway.
  [/\s*More with --table.*/s, ""],
  [/[;:] (see )?--(list-[a-z-]+|view table|table \w+|explain) ?[^.;]*/g, ""],
  [/\s*(Showing \d+ of \d+ kernels[^.]*(\.\d[^.]*)?\. )?--(sig-runtime|spread) [^.]*\./g, ""],
  [/(?<=the cause )`(\w+)`/g, "“$1”"],
  // Flags that are fields here.
  [/--dispatch\b/g, "Dispatch"],
  [/--gpu-id\b/g, "GPU"],
  [/--kernel(?![\w-])/g, "Kernel"],
  [/; --step-range names a range/g, ""],
  [/--member\b/g, "Job"],
  [/--rank wants a whole number from 0 up/g, "Rank takes the number of one rank"],
  [/--rank(?![\w-])/g, "the field Rank"],
  [/\btable 0\.1\b/g, "Top Kernels"],
  [/\btable 0\.2\b/g, "the Dispatch List"],
];

export function pageWords(text: string): string {
  return REWORDINGS.reduce((result, [words, others]) => result.replace(words, others), text);
}
