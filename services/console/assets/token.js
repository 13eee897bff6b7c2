// The viewer's token, or a local stack's ticket for it. It lives in the tab's session storage, and
// never in a URL that is sent.

const KEY = "wakeline-token";
const THIS_TAB = crypto.getRandomValues(new Uint32Array(2)).join();
const TIME_FOR_OFFERS = 200;
const tabs = new BroadcastChannel(`wakeline ${location.pathname}`);

export const token = () => sessionStorage.getItem(KEY);
export const keepToken = (secret) => sessionStorage.setItem(KEY, secret);
export const forgetToken = () => sessionStorage.removeItem(KEY);

export function signOutEverywhere() {
  forgetToken();
  tabs.postMessage({ signOut: true });
}

// The code or the token in the address, if it has one, as its kind and its text.
export function takeSecretFromAddress() {
  // A plus sign in a token is not a space.
  const given = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"));
  const kind = ["code", "token"].find((name) => given.get(name));
  if (!kind) return undefined;
  history.replaceState(null, "", location.pathname + location.search);
  return [kind, given.get(kind)];
}

// A link that is opened in a new tab has no storage of its own, so that tab asks the others. Of those
// with the link's tenant, the one that was used last is its opener.
export function shareBetweenTabs(tenant, changed) {
  let [usedAt, offers] = [0, token() ? undefined : []];
  for (const use of ["pointerdown", "keydown"]) addEventListener(use, () => (usedAt = Date.now()), true);
  const takeTheOpeners = () => {
    const [opener] = offers.sort((one, other) => other.usedAt - one.usedAt);
    offers = undefined;
    if (token()) return;
    keepToken(opener.secret);
    changed();
  };
  tabs.onmessage = ({ data }) => {
    if (data.asker && token() && (!data.tenant || data.tenant === tenant())) {
      tabs.postMessage({ to: data.asker, secret: token(), usedAt });
    } else if (data.to === THIS_TAB && offers?.push(data) === 1) {
      setTimeout(takeTheOpeners, TIME_FOR_OFFERS);
    } else if (data.signOut) {
      forgetToken();
      changed();
    }
  };
  if (offers) tabs.postMessage({ asker: THIS_TAB, tenant: tenant() });
}
