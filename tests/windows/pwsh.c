// Stands in for PowerShell, which Wine lacks: it prints a script's arguments as a JSON list.

#include <stdio.h>
#include <string.h>

int main(int count, char **words) {
    if (count < 5 || strcmp(words[2], "-File") != 0 || !fopen(words[3], "r")) {
        return 64;
    }
    for (int i = 4; i < count; i++) {
        printf("%c\"%s\"", i == 4 ? '[' : ',', words[i]);
    }
    return puts("]") < 0;
}
