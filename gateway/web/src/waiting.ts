// Requests that take long. One notice, at the foot of the window, shows the server's progress, or
// says that the server has gone silent and offers to ask again. Nothing is given up by itself.
import { button } from "./ui/controls";
import { h } from "./ui/dom";

export interface Progress {
  /** Empty if there is nothing to say yet. */
  stage: string;
  fraction: number;
  waiting: boolean;
}

export interface Question {
  send: (id: string, signal: AbortSignal) => Promise<Response>;
  /** Undefined if the server knows nothing of that request. */
  progress: (id: string, signal: AbortSignal) => Promise<Progress | undefined>;
  /** A change is not, since it may have been made. */
  repeatable: boolean;
  signal?: AbortSignal;
}

export class Unanswered extends Error {}

const TICK_MS = 1000;
// By judgement: longer than any hiccup of a network, and short enough that the user is still there.
const SILENCE_MS = 8000;
// A server that still answers for a request, but has got no further with it for so long.
const STANDSTILL_MS = 60_000;
const ASKED_AGAIN = "asked again";

/** One sending of a question. */
class Attempt {
  readonly id = crypto.getRandomValues(new Uint32Array(4)).join("-");
  readonly controller = new AbortController();
  progress: Progress | undefined;
  private heard = performance.now();
  private advanced = this.heard;
  private polling = false;

  constructor(readonly question: Question) {}

  /** The whole answer, since a server can also stall in the middle of one. */
  async run(): Promise<Response> {
    const response = await this.question.send(this.id, this.controller.signal);
    if (!response.body || response.status === 204) return response;
    const noted = new TransformStream<Uint8Array, Uint8Array>({
      transform: (piece, next) => {
        this.heard = this.advanced = performance.now();
        next.enqueue(piece);
      },
    });
    return new Response(await new Response(response.body.pipeThrough(noted)).blob(), response);
  }

  async poll(): Promise<void> {
    if (this.polling) return;
    this.polling = true;
    const now = await this.question
      .progress(this.id, this.controller.signal)
      .catch(() => undefined);
    this.polling = false;
    if (!now) return;
    this.heard = performance.now();
    if (now.stage !== this.progress?.stage || now.fraction !== this.progress.fraction)
      this.advanced = this.heard;
    this.progress = now;
  }

  /** What is wrong, if anything. */
  trouble(): string | undefined {
    const now = performance.now();
    if (now - this.heard > SILENCE_MS) return "The server does not answer. Still waiting…";
    if (now - this.advanced < STANDSTILL_MS || this.progress?.waiting) return undefined;
    return "The server has reported no progress for over a minute. Still waiting…";
  }
}

const pending = new Set<Attempt>();
const text = h("span");
const bar = h("progress", { max: 1, "aria-label": "Progress" });
const again = button("Try again", () => {
  for (const attempt of pending) if (attempt.trouble()) attempt.controller.abort(ASKED_AGAIN);
});
const notice = h("div", { class: "waiting" });
let timer: ReturnType<typeof setInterval> | undefined;

// The elements stay, so that a redraw cannot swallow a click.
function drawNotice(): void {
  const trouble = [...pending].map((attempt) => attempt.trouble()).find(Boolean);
  const progress = [...pending].find((attempt) => attempt.progress?.stage)?.progress;
  if (trouble === undefined && !progress) {
    notice.remove();
    return;
  }
  notice.role = trouble ? "alert" : "status";
  const words = trouble ?? progress?.stage ?? "";
  if (text.textContent !== words) text.textContent = words;
  if (progress && !progress.waiting && progress.fraction > 0) bar.value = progress.fraction;
  else bar.removeAttribute("value");
  const control = trouble ? again : bar;
  if (notice.lastChild !== control) notice.replaceChildren(text, control);
  // Nothing outside an open dialog can be clicked.
  const host = document.querySelector("dialog[open]") ?? document.body;
  if (notice.parentNode !== host) host.append(notice);
}

function tick(): void {
  for (const attempt of pending) void attempt.poll().then(drawNotice);
  drawNotice();
}

/** Rejects if the server cannot be reached, the signal is aborted, or a change is given up. */
export async function awaitAnswer(question: Question): Promise<Response> {
  for (;;) {
    const attempt = new Attempt(question);
    question.signal?.addEventListener("abort", () => attempt.controller.abort());
    pending.add(attempt);
    timer ??= setInterval(tick, TICK_MS);
    try {
      return await attempt.run();
    } catch (error) {
      if (attempt.controller.signal.reason !== ASKED_AGAIN) throw error;
      if (!question.repeatable)
        throw new Unanswered(
          "The server did not answer. See whether the change was made before you repeat it.",
        );
    } finally {
      pending.delete(attempt);
      if (pending.size === 0) {
        clearInterval(timer);
        timer = undefined;
      }
      drawNotice();
    }
  }
}
