#ifndef HSSRECON_EXPORT_DECIMAL_H
#define HSSRECON_EXPORT_DECIMAL_H

#define HSS_LONGEST_DECIMAL (sizeof "-1.23456789e-45" - 1)

/* Writes a JSON number that reads back as the same float, or null for one that is not finite, and
 * returns the end of it. There is no NUL. An image has millions, and printf is slow. */
char *hss_put_decimal(char *text, float value);

#endif
