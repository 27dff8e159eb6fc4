#include <stdio.h>

struct node { int value; const char *name; struct node *next; };
static int visits = 100;

static int square(int x) {
    int result = x * x;
    return result;
}

int walk(struct node *list, const char *label, double scale) {
    int total = 0;
    for (struct node *at = list; at; at = at->next) {
        total += square(at->value);
        visits++;
    }
    printf("%s %d\n", label, total);
    return total * scale;
}

int main(void) {
    short few[3] = {7, 8, 9};
    struct node second = {4, "four", NULL}, first = {3, "three", &second};
    return walk(&first, "squares", 1.0) + few[0] - 32;
}
