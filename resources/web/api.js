// Calls to the server. The token leaves the address bar at once, and stays with this origin.

const given = new URLSearchParams(location.search).get("token");
if (given) {
  localStorage.setItem("token", given);
  history.replaceState(null, "", `/${location.hash}`);
}

export class Refusal extends Error {
  constructor(sentence, status) {
    super(sentence);
    this.status = status;
  }
}

// The address is #CONVERSATION, or #CONVERSATION/MESSAGE where a reply has cited one.
export const current = () => location.hash.slice(1).split("/")[0];
export const cited = () => location.hash.split("/")[1];

export async function request(path, options) {
  const headers = { authorization: `Bearer ${localStorage.getItem("token")}` };
  const response = await fetch(`/api/chats${path}`, { headers, ...options });
  if (response.ok) return response;
  const sentence = {
    400: async () => (await response.json()).problem,
    403: () => "This page's token is out of date. Open the address that the terminal shows.",
  }[response.status];
  throw new Refusal((await sentence?.()) ?? `The server answered ${response.status}.`, response.status);
}

export const within = (path) => `/${encodeURIComponent(current())}/${path}`;

export const post = (values = {}) => ({ method: "POST", body: JSON.stringify(values) });

let edits = Promise.resolve();

// A call waits for the edits made before it, so that nothing can release a plan ahead of its edit.
export async function call(operation, values) {
  const path = within(operation);
  if (operation !== "stop") await edits;
  return (await request(path, post(values))).json();
}

export function edit(operation, values) {
  const sent = call(operation, values);
  const waiting = (edits = sent);
  return sent.finally(() => edits === waiting && (edits = Promise.resolve()));
}

export async function* lines(path, options) {
  const response = await request(within(path), options);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read; !(read = await reader.read()).done; ) {
    const pieces = read.value.split("\n");
    pieces[0] = rest + pieces[0];
    rest = pieces.pop();
    for (const piece of pieces) yield JSON.parse(piece);
  }
}
