// The kinds of time on a critical path (commands/time_kind_names.h), and their colours.

const KINDS = new Map<string, [colour: string, meaning: string]>([
  ["kernels", ["series-0", "The GPU computes."]],
  ["communication", ["series-1", "A collective, a send or a receive runs."]],
  ["copies", ["series-2", "Data is copied to, from or within the GPU."]],
  ["issuing work", ["series-4", "The host runs operators and launch calls."]],
  ["host code", ["series-7", "The host runs other code, for 1 ms or more."]],
  ["input", ["series-3", "The host waits for the data loader."]],
  ["allocator", ["series-6", "The host allocates or frees memory."]],
  ["synchronising", ["series-8", "The host is in a call that waits for the GPU."]],
  ["launch latency", ["series-5", "Work was launched, and has not started."]],
  ["a rank's late start", ["series-9", "Another rank began its recording later."]],
  ["not recorded", ["muted", "The recording does not show what the job waits for."]],
]);

/** The kind of time that removing a cause shortens. A straggler's may be any. */
const KIND_OF_CAUSE = new Map([
  ["communication", "communication"],
  ["input", "input"],
  ["sync", "synchronising"],
  ["launch", "issuing work"],
  ["allocator", "allocator"],
  ["host", "host code"],
  ["copy", "copies"],
  ["kernel", "kernels"],
]);

/** The name of a variable in styles/theme.css. */
export function kindColour(kind: string): string {
  return KINDS.get(kind)?.[0] ?? "muted";
}

export function kindMeaning(kind: string): string {
  return KINDS.get(kind)?.[1] ?? "";
}

export function causeColour(cause: string): string {
  const kind = KIND_OF_CAUSE.get(cause);
  return kind === undefined ? "hot" : kindColour(kind);
}
