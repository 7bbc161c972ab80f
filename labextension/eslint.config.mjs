import js from '@eslint/js';
import hooks from 'eslint-plugin-react-hooks';
import ts from 'typescript-eslint';

export default [
  js.configs.recommended,
  ...ts.configs.strictTypeChecked,
  {
    languageOptions: { parserOptions: { projectService: true } },
    plugins: { 'react-hooks': hooks },
    rules: {
      'react-hooks/rules-of-hooks': 'error',
      'react-hooks/exhaustive-deps': 'error',
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      // Values and names come from the warehouse, so nothing may be written as markup.
      'no-restricted-syntax': [
        'error',
        'Identifier[name=/^(innerHTML|outerHTML|insertAdjacentHTML)$/]',
        'JSXIdentifier[name="dangerouslySetInnerHTML"]',
      ],
    },
  },
];
