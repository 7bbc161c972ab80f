/** Stands in for lang-jinja's default base language, which is unused here and would double the bundle. */
export const html = () => ({ language: null });
