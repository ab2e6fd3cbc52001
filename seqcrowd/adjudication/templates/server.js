// Requests to the server.

const token = new URLSearchParams(location.search).get("token");

/** A request that failed. Its `status` is that of HTTP, or 0 if nothing answered. */
class RequestError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** Post `body` to an endpoint, and return the response. */
async function post(name, body = {}) {
  const headers = { "Content-Type": "application/json", "X-Token": token };
  let response;
  try {
    response = await fetch(`/api/${name}`, { method: "POST", headers, body: JSON.stringify(body) });
  } catch {
    throw new RequestError(
      "The server has stopped. Every decision that was confirmed here is saved. " +
        "To go on, run seqcrowd adjudicate again and open the address that it prints.",
      0,
    );
  }
  if (!response.ok) throw new RequestError(await response.text(), response.status);
  return response;
}

/** Post `body` to an endpoint, and return the data that comes back. */
async function call(name, body) {
  return (await post(name, body)).json();
}
