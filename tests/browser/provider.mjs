// A real OpenID Connect provider on loopback. Before each request it reads its people and its mood from a file.
// Usage: node provider.mjs TOOLS PORT FILE

import { generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";

const [tools, port, file] = process.argv.slice(2);
const { default: Provider } = await import(createRequire(`${tools}/`).resolve("oidc-provider"));
const issuer = `http://localhost:${port}`;
const state = () => JSON.parse(readFileSync(file, "utf8"));

// Every key has the same id, as some providers' do, so only the key itself can tell them apart.
const newKey = () => ({
  ...generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" }),
  kid: "signing",
});

async function loadExistingGrant({ oidc }) {
  const grant = new oidc.provider.Grant({ clientId: oidc.client.clientId, accountId: oidc.session.accountId });
  grant.addOIDCScope("openid profile");
  await grant.save();
  return grant;
}

const providers = {};
const withKey = (name) =>
  (providers[name] ??= new Provider(issuer, {
    clients: [{ client_id: "drapnet", client_secret: "client secret", redirect_uris: [state().callback] }],
    jwks: { keys: [newKey()] },
    cookies: { keys: ["cookie secret"] },
    claims: { openid: ["sub"], profile: ["preferred_username", "hospital"] },
    conformIdTokenClaims: name !== "with every claim",
    pkce: { required: () => true },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...state().people[sub] }) }),
    loadExistingGrant,
    // The built-in pages load fonts from another host.
    features: { devInteractions: { enabled: false } },
    renderError: (context, out) => (context.body = JSON.stringify(out)),
  }));

async function logIn(provider, request, response) {
  const accountId = new URL(request.url, issuer).searchParams.get("who");
  if (accountId === "cancel") return provider.interactionFinished(request, response, { error: "access_denied" });
  if (accountId) return provider.interactionFinished(request, response, { login: { accountId } });
  response.setHeader("Content-Type", "text/html");
  response.end('<form><label>Staff number <input name="who"></label></form>');
}

const trueNow = Date.now;

createServer((request, response) => {
  console.log(request.url, request.headers.referer);
  const { signs_with, publishes, hours_behind } = state();
  Date.now = () => trueNow() - (request.url === "/token" ? hours_behind * 3600_000 : 0);
  const provider = withKey(request.url === "/jwks" ? (publishes ?? signs_with) : signs_with);
  if (request.url.startsWith("/interaction/")) logIn(provider, request, response);
  else provider.callback()(request, response);
}).listen(port, "127.0.0.1");
