// Reads and writes what an origin stores, in a blank page that belay serves under that origin.

/**
 * @typedef {{ name: string, keyPath: string | string[], unique: boolean, multiEntry: boolean }} Index
 * @typedef {{ name: string, keyPath: string | string[] | null, autoIncrement: boolean, indexes: Index[], records: [unknown, unknown][] }} Store
 * @typedef {{ version: number, stores: Store[] }} Database
 * @typedef {{ local?: Record<string, string>, databases?: Record<string, Database> }} Stored
 */

/**
 * @param {string} origin
 * @param {Stored | null} stored what to write, or null to read
 * @param {number} limit the most characters to read
 */
async function storage(origin, stored, limit) {
  if (self.origin !== origin) throw new Error('its blank page did not load');

  /** @type {<T>(request: IDBRequest<T>) => Promise<T>} */
  const result = (request) => new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

  /** @type {(value: unknown) => unknown} Tags what JSON lacks. It throws on what cannot leave the browser, such as a CryptoKey. */
  function encode(value) {
    if (value instanceof Date) return { date: value.getTime() };
    if (value instanceof Uint8Array) return { bytes: [...value] };
    if (value instanceof ArrayBuffer) return { buffer: [...new Uint8Array(value)] };
    if (Array.isArray(value)) return value.map(encode);
    if (typeof value === 'bigint') throw new TypeError();
    if (value === null || typeof value !== 'object') return value;
    if (value.constructor !== Object) throw new TypeError();
    return { object: Object.entries(value).filter(([, each]) => each !== undefined).map(([key, each]) => [key, encode(each)]) };
  }

  /** @type {(value: any) => any} */
  function decode(value) {
    if (Array.isArray(value)) return value.map(decode);
    if (value === null || typeof value !== 'object') return value;
    if ('date' in value) return new Date(value.date);
    if ('bytes' in value) return new Uint8Array(value.bytes);
    if ('buffer' in value) return new Uint8Array(value.buffer).buffer;
    return Object.fromEntries(decode(value.object));
  }

  /** @param {IDBObjectStore} store */
  async function readStore(store) {
    const indexes = [...store.indexNames].map((name) => store.index(name)).map(({ name, keyPath, unique, multiEntry }) => ({ name, keyPath, unique, multiEntry }));
    const [keys, values] = await Promise.all([result(store.getAllKeys()), result(store.getAll())]);
    return { name: store.name, keyPath: store.keyPath, autoIncrement: store.autoIncrement, indexes, records: keys.map((key, i) => [encode(key), encode(values[i])]) };
  }

  /**
   * Gives nothing for a database that cannot be kept whole: a site rebuilds a missing one, but may trip over half of one.
   * @param {string} name
   */
  async function readDatabase(name) {
    const db = await result(indexedDB.open(name));
    try {
      const stores = await Promise.all([...db.objectStoreNames].map((store) => readStore(db.transaction(store).objectStore(store))));
      const size = JSON.stringify(stores).length;
      if (size > limit) return undefined;
      limit -= size;
      return { version: db.version, stores };
    } catch {
      return undefined;
    } finally {
      db.close();
    }
  }

  /** @type {(name: string, database: Database) => Promise<void>} */
  async function writeDatabase(name, { version, stores }) {
    const opening = indexedDB.open(name, version);
    opening.onupgradeneeded = () => {
      for (const { name, keyPath, autoIncrement, indexes, records } of stores) {
        const store = opening.result.createObjectStore(name, { keyPath, autoIncrement });
        for (const index of indexes) store.createIndex(index.name, index.keyPath, index);
        for (const [key, value] of records) store.put(decode(value), keyPath === null ? decode(key) : undefined);
      }
    };
    (await result(opening)).close();
  }

  if (stored) {
    for (const [key, value] of Object.entries(stored.local ?? {})) localStorage.setItem(key, value);
    await Promise.all(Object.entries(stored.databases ?? {}).map(([name, database]) => writeDatabase(name, database)));
    return {};
  }
  const databases = [];
  for (const { name = '' } of await indexedDB.databases()) databases.push([name, await readDatabase(name)]);
  return { local: Object.fromEntries(Object.entries(localStorage)), databases: Object.fromEntries(databases.filter(([, database]) => database)) };
}
