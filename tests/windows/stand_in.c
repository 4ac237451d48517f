// Stands in for the Linux program that it is named after, which lend_programs.py runs for it.
//
// Wine can start a Linux program, but can neither give it a pipe nor wait for it. This is a Windows
// process that lives as long as that program, and has its input, output and exit status.

#include <winsock2.h>

#include <stdio.h>
#include <wchar.h>

#define BROKEN 121
#define CHUNK 65536

static SOCKET lender;

// A frame is its kind, four bytes of length, and that many bytes.
static void put(char kind, const void *bytes, int length) {
    WSABUF parts[] = {{1, &kind}, {4, (char *)&length}, {length, (char *)bytes}};
    DWORD sent;
    WSASend(lender, parts, 3, &sent, 0, NULL, NULL);
}

static void put_text(char kind, const wchar_t *text) { put(kind, text, wcslen(text) * 2); }

static void get(void *bytes, int length) {
    for (int done = 0, count; done < length; done += count) {
        if ((count = recv(lender, (char *)bytes + done, length - done, 0)) <= 0) {
            ExitProcess(BROKEN);
        }
    }
}

static DWORD WINAPI pass_input(void *unused) {
    static char bytes[CHUNK];
    DWORD count;
    while (ReadFile(GetStdHandle(STD_INPUT_HANDLE), bytes, CHUNK, &count, NULL) && count) {
        put('0', bytes, count);
    }
    put('0', bytes, 0);
    return 0;
}

// A job may have no environment at all, so the port and the key are in a file beside this program.
static void call_lender(const wchar_t *folder) {
    static wchar_t path[MAX_PATH];
    char key[65];
    unsigned short port;
    FILE *file = _wfopen(wcscat(wcscpy(path, folder), L"\\lender"), L"r");
    WSADATA unused;
    if (!file || fscanf(file, "%hu %64s", &port, key) != 2 || WSAStartup(0x202, &unused)) {
        ExitProcess(BROKEN);
    }
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    lender = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(lender, IPPROTO_TCP, TCP_NODELAY, (char *)&(int){1}, sizeof(int));
    if (connect(lender, (struct sockaddr *)&address, sizeof address)) {
        ExitProcess(BROKEN);
    }
    put('k', key, 64);
}

int wmain(int count, wchar_t **words, wchar_t **variables) {
    static wchar_t path[MAX_PATH];
    GetModuleFileNameW(NULL, path, MAX_PATH);
    wchar_t *name = wcsrchr(path, '\\');
    *name++ = *wcsrchr(path, '.') = 0;
    call_lender(path);
    put_text('a', name);
    for (int i = 1; i < count; i++) {
        put_text('a', words[i]);
    }
    while (*variables) {
        put_text('v', *variables++);
    }
    GetCurrentDirectoryW(MAX_PATH, path);
    put_text('d', path);
    CreateThread(NULL, 0, pass_input, NULL, 0, NULL);
    for (;;) {
        static unsigned char kind, bytes[CHUNK];
        DWORD length;
        get(&kind, 1);
        get(&length, 4);
        get(bytes, length);
        if (kind == 'x') {
            ExitProcess(bytes[0]);
        }
        HANDLE output = GetStdHandle(kind == '1' ? STD_OUTPUT_HANDLE : STD_ERROR_HANDLE);
        if (!WriteFile(output, bytes, length, &length, NULL)) {
            ExitProcess(BROKEN);
        }
    }
}
