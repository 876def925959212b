// Turns down a request for a passkey, as the headless shell does. The full build would open a prompt that nobody can answer.
if (typeof CredentialsContainer === 'function') {
  for (const name of /** @type {const} */ (['get', 'create'])) {
    CredentialsContainer.prototype[name] = new Proxy(CredentialsContainer.prototype[name], {
      apply: (original, self, args) => args[0]?.publicKey
        ? Promise.reject(new DOMException('Passkeys are not supported.', 'NotSupportedError'))
        : Reflect.apply(original, self, args),
    });
  }
}
