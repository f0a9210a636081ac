// A form that asks the server to change something, and says so in place if it refuses.
import { messageOf } from "../format";
import { pageWords } from "../page_words";
import { type Child, h } from "./dom";

export function changeForm(
  fields: Child,
  label: string,
  submit: () => Promise<unknown>,
  ...besideButton: Child[]
): HTMLFormElement {
  const problem = h("p", { class: "rise problem", role: "alert" });
  const send = h("button", { class: "primary" }, label);
  const onsubmit = (event: Event): void => {
    event.preventDefault();
    send.disabled = true;
    problem.textContent = "";
    submit()
      .catch((error: unknown) => {
        problem.textContent = pageWords(messageOf(error));
      })
      .finally(() => (send.disabled = false));
  };
  return h(
    "form",
    { class: "stack", onsubmit },
    fields,
    problem,
    h("div", { class: "actions" }, send, besideButton),
  );
}
