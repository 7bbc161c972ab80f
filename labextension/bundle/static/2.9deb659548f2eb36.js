"use strict";(self.rspackChunkdbtmagic=self.rspackChunkdbtmagic||[]).push([[2],{36(t,r,e){var o=e(34),a=e.n(o),i=e(35),n=(e.n(i))()(a());n.push([t.id,"regular-table tbody td,regular-table thead th:not(.rt-group-corner){transform:translate(var(--regular-table--transform-x,0px),0);}regular-table tbody{transform:translate(0,var(--regular-table--transform-y,0px));}regular-table tbody tr:first-child td,regular-table tbody tr:first-child th{clip-path:polygon(0 var(--regular-table--clip-y,0),0 100%,100% 100%,100% var(--regular-table--clip-y,0));}regular-table tbody tr td:first-of-type{clip-path:polygon(var(--regular-table--clip-x,0) 0,var(--regular-table--clip-x,0) 100%,100% 100%,100% 0);}regular-table tbody tr:first-child td:first-of-type{clip-path:polygon(var(--regular-table--clip-x,0) var(--regular-table--clip-y,0),var(--regular-table--clip-x,0) 100%,100% 100%,100% var(--regular-table--clip-y,0));}",""]),e.d(r,{},{A:n})},37(t,r,e){var o=e(34),a=e.n(o),i=e(35),n=(e.n(i))()(a());n.push([t.id,`.dbt-mod-quiet,
.dbt-Note {
  color: var(--jp-ui-font-color2);
}

.dbt-mod-problem {
  color: var(--jp-error-color1);
  white-space: pre-wrap;
}

/* Drawn by the style, so that no text value can look the same. */
.dbt-mod-null::before {
  content: 'NULL';
  padding: 1px 4px;
  border-radius: 3px;
  background: var(--jp-layout-color2);
  color: var(--jp-ui-font-color2);
  font-size: var(--jp-ui-font-size0);
  font-style: italic;
}

.dbt-Note {
  margin: 6px 12px;
}

.dbt-Sql {
  margin: 0;
  padding: 6px 10px;
  overflow: auto;
  color: var(--jp-content-font-color1);
  font: var(--jp-code-font-size) / var(--jp-code-line-height) var(--jp-code-font-family);
  white-space: pre;
}

:where(.dbt-Result, .dbt-Panel, .dbt-Error) :where(button) {
  padding: 0;
  border: none;
  background: none;
  color: inherit;
  font: inherit;
  cursor: pointer;
}

:is(.dbt-Result, .dbt-Panel) :focus-visible {
  outline: 2px solid var(--jp-brand-color1);
  outline-offset: -2px;
}

.dbt-IconButton {
  flex: none;
  padding: 4px;
  border-radius: var(--jp-border-radius);
  line-height: 0;
}

.dbt-IconButton:hover {
  background: var(--jp-layout-color2);
}

.dbt-IconButton:disabled {
  opacity: 0.4;
  cursor: progress;
}

.dbt-Link {
  color: var(--jp-content-link-color);
  cursor: pointer;
}

.dbt-Link:hover {
  text-decoration: underline;
}

.dbt-Input {
  box-sizing: border-box;
  height: 24px;
  min-width: 0;
  padding: 0 6px;
  border: var(--jp-border-width) solid var(--jp-border-color1);
  border-radius: var(--jp-border-radius);
  background: var(--jp-layout-color1);
  color: var(--jp-ui-font-color1);
  font: inherit;
}
`,""]),e.d(r,{},{A:n})},38(t,r,e){var o=e(34),a=e.n(o),i=e(35),n=(e.n(i))()(a());n.push([t.id,`.dbt-Editor-magic {
  color: var(--jp-mirror-editor-operator-color);
}

.dbt-Editor-jinja {
  border-radius: 3px;
  background: color-mix(in srgb, var(--jp-brand-color1) 12%, transparent);
}

.dbt-Editor-brace,
.dbt-Editor-brace * {
  color: var(--jp-content-link-color);
}

.dbt-Editor-error {
  text-decoration: underline wavy var(--jp-error-color1);
  text-decoration-skip-ink: none;
  text-underline-offset: 3px;
}

/* The preview is beside the text where both fit, and under it otherwise. CodeMirror's own rule is !important. */
.cm-editor.dbt-mod-previewing {
  flex-flow: row wrap !important;
}

.cm-editor.dbt-mod-previewing > .cm-scroller {
  flex: 3 1 420px;
  height: auto;
}

.cm-editor.dbt-mod-previewing > .cm-panels {
  position: static;
  flex: 2 1 280px;
  min-width: 0;
  border: none;
  background: var(--jp-layout-color1);
  box-shadow: -1px -1px 0 var(--jp-border-color2);
}

.dbt-Preview {
  display: flex;
  flex-direction: column;
  min-height: 100%;
}

.dbt-Preview header {
  padding: 7px 10px 0;
  color: var(--jp-ui-font-color2);
  font: var(--jp-ui-font-size0) var(--jp-ui-font-family);
  letter-spacing: 0.5px;
  text-transform: uppercase;
}

.cm-editor .dbt-Preview pre.dbt-Sql {
  padding: 6px 10px;
  max-height: 24em;
  white-space: pre-wrap;
}

.dbt-Preview[data-state='error'] header {
  color: var(--jp-error-color1);
}
`,""]),e.d(r,{},{A:n})},33(t,r,e){var o=e(34),a=e.n(o),i=e(35),n=e.n(i),d=e(36),l=e(37),p=e(38),s=e(39),c=e(40),b=n()(a());b.i(d.A),b.i(l.A),b.i(p.A),b.i(s.A),b.i(c.A),b.push([t.id,`
`,""]),e.d(r,{},{A:b})},40(t,r,e){var o=e(34),a=e.n(o),i=e(35),n=(e.n(i))()(a());n.push([t.id,`.dbt-Panel {
  display: flex;
  flex-direction: column;
  min-width: var(--jp-sidebar-min-width);
  background: var(--jp-layout-color1);
  color: var(--jp-ui-font-color1);
  font-size: var(--jp-ui-font-size1);
}

.dbt-Panel-header {
  display: flex;
  align-items: center;
  gap: 6px;
  padding: 6px 6px 6px 12px;
}

.dbt-Panel-header h2 {
  flex: 1;
  margin: 0;
  overflow: hidden;
  font-size: inherit;
  text-overflow: ellipsis;
}

.dbt-Panel-target {
  padding: 2px 8px;
  border-radius: 10px;
  background: var(--jp-layout-color2);
  font-size: calc(var(--jp-ui-font-size1) - 1px);
  white-space: nowrap;
}

.dbt-Panel > .dbt-Input {
  flex: none;
  margin: 0 10px 8px;
}

.dbt-Panel-sections {
  overflow: hidden auto;
}

.dbt-Group {
  border-top: var(--jp-border-width) solid var(--jp-border-color2);
}

.dbt-Group[open] {
  padding-bottom: 6px;
}

.dbt-Group summary {
  padding: 7px 12px;
  font-size: var(--jp-ui-font-size0);
  font-weight: 600;
  letter-spacing: 1px;
  text-transform: uppercase;
  cursor: pointer;
}

.dbt-Entry-row {
  display: flex;
  height: 24px;
  padding: 0 6px 0 8px;
}

.dbt-Entry-row:hover {
  background: var(--jp-layout-color2);
}

.dbt-Entry-row > button {
  display: flex;
  flex: 1;
  align-items: center;
  gap: 2px;
  min-width: 0;
}

.dbt-Entry-row > button > :first-child {
  line-height: 0;
}

.dbt-Entry-row > button > :not(:first-child),
.dbt-Columns span {
  overflow: hidden;
  text-overflow: ellipsis;
  white-space: nowrap;
}

.dbt-Entry-row > button > :last-child {
  flex: 1 1 0;
  padding: 0 4px;
  font-size: calc(var(--jp-ui-font-size1) - 2px);
  text-align: right;
}

.dbt-Entry-actions {
  display: none;
}

.dbt-Entry-row:is(:hover, :focus-within) .dbt-Entry-actions {
  display: flex;
}

.dbt-Entry-body {
  padding: 0 10px 4px 26px;
  font-size: calc(var(--jp-ui-font-size1) - 1px);
  overflow-wrap: anywhere;
}

.dbt-Entry-body > p {
  margin: 4px 0;
}

.dbt-Entry-body > .dbt-Result {
  margin-left: -16px;
}

.dbt-Entry-links {
  display: flex;
  gap: 12px;
}

.dbt-Columns {
  margin: 0;
  padding: 0;
}

.dbt-Columns li {
  display: flex;
  justify-content: space-between;
  gap: 8px;
  line-height: 20px;
}
`,""]),e.d(r,{},{A:n})},39(t,r,e){var o=e(34),a=e.n(o),i=e(35),n=(e.n(i))()(a());n.push([t.id,`.dbt-Result {
  color: var(--jp-ui-font-color1);
  font: var(--jp-ui-font-size1) var(--jp-ui-font-family);
}

.dbt-Result-bar {
  display: flex;
  flex-wrap: wrap;
  align-items: center;
  justify-content: space-between;
  border-bottom: var(--jp-border-width) solid var(--jp-border-color2);
}

.dbt-Result [role='tab'] {
  height: 30px;
  padding: 0 10px;
  color: var(--jp-ui-font-color2);
}

.dbt-Result [role='tab']:is(:hover, [aria-selected='true']) {
  color: var(--jp-ui-font-color0);
}

.dbt-Result [role='tab'][aria-selected='true'] {
  box-shadow: inset 0 -2px var(--jp-brand-color1);
}

.dbt-Result-tools:not([hidden]) {
  display: flex;
  flex: 1 1 160px;
  max-width: 320px;
  gap: 2px;
  min-width: 0;
  padding: 3px 0;
}

.dbt-Result-tools input {
  flex: 1;
}

.dbt-Result footer {
  display: flex;
  flex-wrap: wrap;
  gap: 2px 16px;
  padding: 4px 10px;
  border-top: var(--jp-border-width) solid var(--jp-border-color2);
  font-size: calc(var(--jp-ui-font-size1) - 1px);
}

.dbt-Result-sql {
  display: flex;
  align-items: start;
}

.dbt-Result-sql pre {
  flex: 1;
  max-height: 30em;
}

.dbt-Statements {
  max-height: 36em;
  margin: 0;
  padding: 0 0 0 36px;
  overflow: auto;
}

.dbt-Statements li::marker {
  color: var(--jp-ui-font-color2);
}

.dbt-Statements header {
  padding: 8px 10px 0;
}

/* Rows: 24px is ROW_HEIGHT in grid.ts. */

.dbt-Grid {
  position: relative;
  height: calc(var(--dbt-rows) * 24px + var(--dbt-scrollbar, 0px));
}

.dbt-Grid regular-table {
  overflow: auto;
  overscroll-behavior: auto;
  scrollbar-width: thin;
}

.dbt-Result .dbt-Grid regular-table:focus-visible {
  outline: none;
}

.dbt-Grid table {
  position: absolute;
  border-spacing: 0;
  font-variant-numeric: tabular-nums;
}

.dbt-Grid :is(td, th) {
  box-sizing: border-box;
  height: 24px;
  max-width: 480px;
  padding: 0 10px;
  overflow: hidden;
  line-height: 22px;
  text-align: left;
  text-overflow: ellipsis;
  white-space: pre;
}

.dbt-Grid [data-kind='number'] {
  text-align: right;
}

.dbt-Grid thead th {
  position: relative;
  user-select: none;
}

.dbt-Result:not([data-state='saved']) thead th {
  cursor: pointer;
}

.dbt-Grid thead tr:first-child th {
  padding-top: 4px;
  font-weight: 600;
  line-height: 20px;
}

.dbt-Grid thead tr:last-child th,
.dbt-Grid tbody th {
  color: var(--jp-ui-font-color2);
  font-size: var(--jp-ui-font-size0);
  font-weight: normal;
}

.dbt-Grid tbody th {
  text-align: right;
}

.dbt-Grid thead tr:last-child th {
  border-bottom: var(--jp-border-width) solid var(--jp-border-color1);
}

.dbt-Grid thead tr:first-child th[aria-sort] {
  color: var(--jp-brand-color1);
}

.dbt-Grid thead tr:first-child th[aria-sort]::after {
  content: '↑';
  position: absolute;
  right: 0;
}

.dbt-Grid thead tr:first-child th[aria-sort='descending']::after {
  content: '↓';
}

.dbt-Grid tbody tr:nth-child(even) > * {
  background: var(--jp-rendermime-table-row-background);
}

.dbt-Grid tbody tr:hover > * {
  background: var(--jp-rendermime-table-row-hover-background);
}

.dbt-Grid regular-table:focus .dbt-mod-cursor {
  box-shadow: inset 0 0 0 2px var(--jp-brand-color1);
}

.dbt-Grid .rt-column-resize {
  position: absolute;
  inset: 0 0 0 auto;
  width: 6px;
  cursor: col-resize;
}

/* Chart */

.dbt-Chart-controls {
  display: flex;
  flex-wrap: wrap;
  align-items: center;
  gap: 8px;
  padding: 8px 10px;
}

.dbt-Chart-controls .jp-HTMLSelect.jp-DefaultStyle select {
  max-width: 220px;
  border: var(--jp-border-width) solid var(--jp-border-color1);
  border-radius: var(--jp-border-radius);
}

.dbt-Chart-bars {
  display: grid;
  grid-template-columns: fit-content(30%) 1fr auto;
  align-items: center;
  gap: 4px 10px;
  max-width: 760px;
  padding: 4px 10px 12px;
  font-variant-numeric: tabular-nums;
}

.dbt-Chart-bars span {
  overflow: hidden;
  text-align: right;
  text-overflow: ellipsis;
  white-space: pre;
}

.dbt-Chart-bar {
  height: 16px;
  min-width: 1px;
  border-radius: 2px;
  background: var(--jp-brand-color1);
}

.dbt-Chart-line {
  width: calc(100% - 80px);
  height: 200px;
  margin: 10px 16px 28px 64px;
  fill: var(--jp-brand-color1);
}

svg.dbt-Chart-line,
.dbt-Chart-line svg {
  overflow: visible;
}

.dbt-Chart-line line {
  stroke: var(--jp-border-color2);
}

.dbt-Chart-line polyline {
  fill: none;
  stroke: var(--jp-brand-color1);
  stroke-width: 1.5;
  vector-effect: non-scaling-stroke;
}

/* A wider target for the tooltip. */
.dbt-Chart-line circle {
  stroke: transparent;
  stroke-width: 8;
}

.dbt-Chart-line text {
  fill: var(--jp-ui-font-color2);
  font-size: 11px;
}
`,""]),e.d(r,{},{A:n})},35(t){t.exports=function(t){var r=[];return r.toString=function(){return this.map(function(r){var e="",o=void 0!==r[5];return r[4]&&(e+="@supports (".concat(r[4],") {")),r[2]&&(e+="@media ".concat(r[2]," {")),o&&(e+="@layer".concat(r[5].length>0?" ".concat(r[5]):""," {")),e+=t(r),o&&(e+="}"),r[2]&&(e+="}"),r[4]&&(e+="}"),e}).join("")},r.i=function(t,e,o,a,i){"string"==typeof t&&(t=[[null,t,void 0]]);var n={};if(o)for(var d=0;d<this.length;d++){var l=this[d][0];null!=l&&(n[l]=!0)}for(var p=0;p<t.length;p++){var s=[].concat(t[p]);o&&n[s[0]]||(void 0!==i&&(void 0===s[5]||(s[1]="@layer".concat(s[5].length>0?" ".concat(s[5]):""," {").concat(s[1],"}")),s[5]=i),e&&(s[2]&&(s[1]="@media ".concat(s[2]," {").concat(s[1],"}")),s[2]=e),a&&(s[4]?(s[1]="@supports (".concat(s[4],") {").concat(s[1],"}"),s[4]=a):s[4]="".concat(a)),r.push(s))}},r}},34(t){t.exports=function(t){return t[1]}},26(t,r,e){e.r(r);var o=e(27),a=e.n(o),i=e(28),n=e.n(i),d=e(29),l=e.n(d),p=e(30),s=e.n(p),c=e(31),b=e.n(c),u=e(32),h=e.n(u),f=e(33),x={};x.styleTagTransform=h(),x.setAttributes=s(),x.insert=l().bind(null,"head"),x.domAPI=n(),x.insertStyleElement=b(),a()(f.A,x);let v=f.A&&f.A.locals?f.A.locals:void 0;e.d(r,{},{default:v})},27(t){var r=[];function e(t){for(var e=-1,o=0;o<r.length;o++)if(r[o].identifier===t){e=o;break}return e}function o(t,o){for(var a={},i=[],n=0;n<t.length;n++){var d=t[n],l=o.base?d[0]+o.base:d[0],p=a[l]||0,s="".concat(l," ").concat(p);a[l]=p+1;var c=e(s),b={css:d[1],media:d[2],sourceMap:d[3],supports:d[4],layer:d[5]};if(-1!==c)r[c].references++,r[c].updater(b);else{var u=function(t,r){var e=r.domAPI(r);return e.update(t),function(r){r?(r.css!==t.css||r.media!==t.media||r.sourceMap!==t.sourceMap||r.supports!==t.supports||r.layer!==t.layer)&&e.update(t=r):e.remove()}}(b,o);o.byIndex=n,r.splice(n,0,{identifier:s,updater:u,references:1})}i.push(s)}return i}t.exports=function(t,a){var i=o(t=t||[],a=a||{});return function(t){t=t||[];for(var n=0;n<i.length;n++){var d=e(i[n]);r[d].references--}for(var l=o(t,a),p=0;p<i.length;p++){var s=e(i[p]);0===r[s].references&&(r[s].updater(),r.splice(s,1))}i=l}}},29(t){var r={};t.exports=function(t,e){var o=function(t){if(void 0===r[t]){var e=document.querySelector(t);if(window.HTMLIFrameElement&&e instanceof window.HTMLIFrameElement)try{e=e.contentDocument.head}catch(t){e=null}r[t]=e}return r[t]}(t);if(!o)throw Error("Couldn't find a style target. This probably means that the value for the 'insert' parameter is invalid.");o.appendChild(e)}},31(t){t.exports=function(t){var r=document.createElement("style");return t.setAttributes(r,t.attributes),t.insert(r,t.options),r}},30(t,r,e){t.exports=function(t){var r=e.nc;r&&t.setAttribute("nonce",r)}},28(t){t.exports=function(t){if("u"<typeof document)return{update:function(){},remove:function(){}};var r=t.insertStyleElement(t);return{update:function(e){var o,a,i;o="",e.supports&&(o+="@supports (".concat(e.supports,") {")),e.media&&(o+="@media ".concat(e.media," {")),(a=void 0!==e.layer)&&(o+="@layer".concat(e.layer.length>0?" ".concat(e.layer):""," {")),o+=e.css,a&&(o+="}"),e.media&&(o+="}"),e.supports&&(o+="}"),(i=e.sourceMap)&&"u">typeof btoa&&(o+="\n/*# sourceMappingURL=data:application/json;base64,".concat(btoa(unescape(encodeURIComponent(JSON.stringify(i))))," */")),t.styleTagTransform(o,r,t.options)},remove:function(){var t;null===(t=r).parentNode||t.parentNode.removeChild(t)}}}},32(t){t.exports=function(t,r){if(r.styleSheet)r.styleSheet.cssText=t;else{for(;r.firstChild;)r.removeChild(r.firstChild);r.appendChild(document.createTextNode(t))}}}}]);