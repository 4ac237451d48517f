"""Works on the collection at a tslock URL with Couchbase's Python SDK.

Each line of input is a JSON list: a method of `Documents` and its arguments.
Each answer is a line of JSON.
"""

import json
import sys
from datetime import timedelta
from urllib.parse import unquote, urlsplit

from couchbase.auth import PasswordAuthenticator
from couchbase.cluster import Cluster
from couchbase.exceptions import CasMismatchException, DocumentExistsException
from couchbase.options import ClusterOptions
from couchbase.transcoder import RawBinaryTranscoder


class Documents:
    def __init__(self, url):
        url = urlsplit(url)
        login = PasswordAuthenticator(url.username, unquote(url.password))
        options = ClusterOptions(login, enable_app_telemetry=False)
        self.cluster = Cluster(f"couchbase://{url.hostname}:{url.port}", options)
        bucket, scope, collection = [*url.path.split("/")[1:], "_default", "_default"][:3]
        self.collection = self.cluster.bucket(bucket).scope(scope).collection(collection)
        self.cas = None

    def insert(self, key, document, seconds=60, **options):
        """Takes a lock as the .NET library does. False if it is held."""
        expiry = timedelta(seconds=seconds)
        try:
            self.cas = self.collection.insert(key, document, expiry=expiry, **options).cas
        except DocumentExistsException:
            return False
        return True

    def insert_bytes(self, key, values):
        """With no expiry."""
        return self.insert(key, bytes(values), 0, transcoder=RawBinaryTranscoder())

    def remove(self, key):
        """Releases the last lock taken. False if it has changed hands."""
        try:
            self.collection.remove(key, cas=self.cas)
        except CasMismatchException:
            return False
        return True

    def get(self, key):
        return self.collection.get(key).value


if __name__ == "__main__":
    documents = Documents(sys.argv[1])
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(documents, method)(*arguments)), flush=True)
    documents.cluster.close()
