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

export const sentence = (error) => (error instanceof Refusal ? error.message : "The server cannot be reached.");

// The address is #CONVERSATION, or #CONVERSATION/MESSAGE where a reply has cited one.
export const current = () => location.hash.slice(1).split("/")[0];
export const cited = () => location.hash.split("/")[1];

export async function request(path, options) {
  const headers = { authorization: `Bearer ${localStorage.getItem("token")}` };
  const response = await fetch(`/api${path}`, { headers, ...options });
  if (response.ok) return response;
  const sentence = {
    400: async () => (await response.json()).problem,
    403: () => "Desktop Agent was started again. Open the new address that its terminal shows, and this page goes on.",
  }[response.status];
  throw new Refusal((await sentence?.()) ?? `The server answered ${response.status}.`, response.status);
}

export const within = (path) => `/chats/${encodeURIComponent(current())}/${path}`;

export const post = (values = {}) => ({ method: "POST", body: JSON.stringify(values) });

export const schedules = async (operation, values) => (await request(`/schedules/${operation}`, post(values))).json();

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

// Passes on the conversation's updates, until the connection or the signal ends.
export async function listen(signal, hear) {
  const path = within("events");
  await request(within("open"), { ...post(), signal });
  signal.throwIfAborted();
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/api${path}`, ["desktop-agent", localStorage.getItem("token")]);
  signal.onabort = () => socket.close();
  socket.onmessage = ({ data }) => signal.aborted || hear(JSON.parse(data));
  await new Promise((resolve) => (socket.onclose = resolve));
}
